"""The sentence decoder (Zhou et al., section 3.3.1), and the whole generator around it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import chain, islice
from typing import Literal

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from radscribe import text
from radscribe.encoder.network import EncoderConfig
from radscribe.generators.beam import Beam, Search, beam_search
from radscribe.generators.hierarchical import losses
from radscribe.generators.hierarchical.attention import NoAttention, SemanticAttention, top_labels
from radscribe.generators.hierarchical.words import WordDecoder, WordStepper
from radscribe.generators.interface import Context, GeneratorConfig, TeachingAids, Written
from radscribe.generators.vocabulary import Vocabulary
from radscribe.targets.labels import from_sentences
from radscribe.targets.sentences import Sentence

MAX_SENTENCES, MAX_WORDS = 12, 30
_LATENT = 128


@dataclass(frozen=True)
class Topics:
    vectors: Tensor
    """[studies, sentences, width]: f_s of eq. 7."""
    stops: Tensor
    """[studies, sentences]: the logit of eq. 8."""
    maps: Tensor
    """[studies, sentences, regions]."""


def _with_recombined(context: Context, labels: Tensor) -> Context:
    """Recombined reports come with any study's image, and every report with the `labels` that it
    states. A decoder with few reports then learns to follow the labels. From predicted ones it
    would learn that a finding is more often left unsaid, and so never say it."""
    encoded = context.encoded
    rows = torch.arange(len(labels), device=labels.device) % len(context.margins)
    parts = ("regions", "visible", "self_attention", "pooled")
    repeated = replace(encoded, **{part: getattr(encoded, part)[rows] for part in parts})
    return Context(repeated, 2 * labels - 1, context.plans[rows], context.clinical[rows])


class HierarchicalGenerator(nn.Module):
    encoder_learns_from: Literal["words", "labels", "nothing"] = "nothing"
    label_embeddings: Tensor

    def __init__(
        self, config: GeneratorConfig, encoder: EncoderConfig, vocabulary: Vocabulary
    ) -> None:
        super().__init__()
        self.config, self.vocabulary, self.labels = config, vocabulary, encoder.labels
        width, labels, clinical = config.width, len(encoder.labels.names), config.clinical_width
        self.register_buffer("label_embeddings", torch.zeros(labels, config.embedding_width))
        self.attention = (
            SemanticAttention(
                encoder.width, config.embedding_width, clinical, width, encoder.self_attention
            )
            if config.mmsa
            else NoAttention(encoder.width, clinical, width)
        )
        self.lower, self.upper = nn.LSTMCell(width, width), nn.LSTMCell(width, width)
        self.dropout = nn.Dropout(0.0)
        self.topic, self.stop = nn.Linear(2 * width, width), nn.Linear(2 * width, 1)
        self.to_embedding = nn.Linear(width, config.embedding_width)
        self.image_latent = nn.Sequential(nn.Linear(encoder.width, _LATENT), nn.ReLU())
        self.sentence_latent = nn.Sequential(nn.Linear(width, _LATENT), nn.ReLU())
        self.describe = nn.Sequential(
            nn.Linear(width, width),
            nn.ReLU(),
            nn.Linear(width, width),
            nn.ReLU(),
            nn.Linear(width, labels),
        )
        self.words = WordDecoder(len(vocabulary), width)

    def set_label_embeddings(self, embeddings: Tensor) -> None:
        """Centred and scaled: as they come, the embeddings of "left" and "right" hardly differ."""
        centred = embeddings - embeddings.mean(0)
        self.label_embeddings.copy_(F.normalize(centred) * centred.shape[1] ** 0.5)

    def topics(self, context: Context, sentences: int) -> Topics:
        labels = top_labels(context.margins, self.label_embeddings)
        given = self.attention.prepare(context.encoded, labels, context.clinical)
        state = labels.new_zeros(len(labels), self.config.width)
        lower = upper = (state, state)
        steps = []
        for _ in range(sentences):
            ctx, looked = self.attention(given, state)
            lower = self.lower(ctx, lower)
            upper = self.upper(self.dropout(lower[0]), upper)
            before, state = state, upper[0]
            topic = self.topic(torch.cat([ctx, state], 1)).relu()  # eq. 7
            steps.append((topic, self.stop(torch.cat([state, before], 1))[:, 0], looked))  # eq. 8
        return Topics(*(torch.stack(part, 1) for part in zip(*steps, strict=True)))

    def targets(
        self, reports: list[list[Sentence]], rngs: Sequence[np.random.Generator], aids: TeachingAids
    ) -> dict[str, Tensor]:
        recombined = [aids.recombiner.draw(rng) for _ in range(aids.recombined) for rng in rngs]
        stated = [from_sentences(report, self.labels)[0] for report in recombined]
        reports = reports + recombined
        sentences = [one.tokens for report in reports for one in report[:MAX_SENTENCES]]
        counts = torch.tensor([min(len(report), MAX_SENTENCES) for report in reports])
        return {
            "ids": self.vocabulary.encode(sentences, MAX_WORDS),
            "recombined_labels": torch.tensor(np.array(stated, np.float32)),
            "real": torch.arange(int(counts.max())) < counts[:, None],
            "sentences": torch.from_numpy(
                aids.sentence_vectors(list(map(text.readable, sentences)))
            ),
        }

    def losses(self, context: Context, batch: dict[str, Tensor]) -> dict[str, Tensor]:
        real, studies = batch["real"], len(batch["labels"])
        labels = torch.cat([batch["labels"], batch["recombined_labels"]])
        taught = _with_recombined(context, labels) if len(labels) > studies else context
        topics = self.topics(taught, real.shape[1])
        true = batch["sentences"].new_zeros(*real.shape, self.config.embedding_width)
        true[real] = batch["sentences"]
        terms = {
            "sentence": losses.sentence_loss(self.to_embedding(topics.vectors), true, real),
            "stop": losses.stop_loss(topics.stops, real),
            "words": self.words.loss(batch["ids"], topics.vectors[real]) / len(real),
        }
        if self.config.matching_loss:
            images = F.normalize(self.image_latent(context.encoded.pooled), dim=-1)
            sentences = F.normalize(self.sentence_latent(topics.vectors[:studies]), dim=-1)
            normal, own = batch["labels"][:, len(self.labels.diseases)] > 0, real[:studies]
            terms["matching"] = losses.matching_loss(
                images, sentences, own, losses.draw_negatives(normal, own)
            )
        if self.config.description_loss:
            described = self.describe(losses.sentence_mean(topics.vectors, real))
            terms["description"] = losses.description_loss(described, labels)
        weights = losses.WEIGHTS | {"stop": self.config.stop_weight}
        return {name: weights[name] * term for name, term in terms.items()}

    def write(self, context: Context, search: Search) -> list[list[Written]]:
        topics = self.topics(context, MAX_SENTENCES)
        stopped = (topics.stops.sigmoid() > 0.5).cumsum(1)
        real = F.pad(stopped[:, :-1], (1, 0)) == 0
        vectors = topics.vectors[real]
        # One beam more than asked leaves a choice when an alternative would be a repeat.
        each = replace(
            search, beams=search.beams + 1, max_tokens=MAX_WORDS, min_tokens=0, length_penalty=0
        )
        options = iter(
            beam_search(
                WordStepper(self.words, vectors, each.beams), len(vectors), each, vectors.device
            )
        )
        return [
            self._best_reports(list(islice(options, count)), maps, search)
            for count, maps in zip(real.sum(1).tolist(), topics.maps.float().cpu(), strict=True)
        ]

    def _best_reports(
        self, options: list[list[Beam]], maps: Tensor, search: Search
    ) -> list[Written]:
        """No topic depends on the words before it, so the likeliest whole reports are the best
        combinations of each sentence's own beams."""
        # A report is its log-probability, and its sentences with the topics that they came from.
        reports: list[tuple[float, list[tuple[tuple[str, ...], int]]]] = [(0.0, [])]
        for topic, beams in enumerate(options):
            longer: dict[
                tuple[tuple[str, ...], ...], tuple[float, list[tuple[tuple[str, ...], int]]]
            ] = {}
            for log_prob, report in reports:
                for beam in beams:
                    sentence = self.vocabulary.sentences(beam.ids)[0]
                    repeat = search.block_repeats and any(sentence == old for old, _ in report)
                    extended = report if repeat else [*report, (sentence, topic)]
                    key, total = tuple(one for one, _ in extended), log_prob + beam.log_prob
                    if key not in longer or longer[key][0] < total:
                        longer[key] = (total, extended)
            reports = sorted(longer.values(), key=lambda one: -one[0])[: search.beams]
        return [
            Written(
                text.readable(chain(*(s for s, _ in report))),
                log_prob,
                maps[[t for _, t in report]],
            )
            for log_prob, report in reports
        ]
