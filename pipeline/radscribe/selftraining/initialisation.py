"""A model before its generator has trained."""

from collections import Counter
from dataclasses import replace
from itertools import chain
from pathlib import Path

import numpy as np
import torch

from radscribe.core.errors import InputError
from radscribe.core.params import Params
from radscribe.core.schemas import Row
from radscribe.models.drafter import Drafter, generator_class
from radscribe.models.embeddings import Embeddings
from radscribe.models.encoder.clinical import ClinicalFeatures
from radscribe.models.encoder.network import Encoder
from radscribe.models.generators.beam import BeamConfig
from radscribe.models.generators.consensus import NgramCounts
from radscribe.models.generators.grounding import known_sentences
from radscribe.models.generators.interface import DecodingConfig, GeneratorConfig
from radscribe.models.generators.transformer import tokens_of
from radscribe.models.generators.vocabulary import Vocabulary, default_min_count
from radscribe.text.labeler import Labeler
from radscribe.text.targets.sentences import SentenceReader

_MAX_STOCK_SENTENCES = 150


def new_model(
    encoder: Encoder,
    train: list[Row],
    embeddings: Embeddings,
    reader: SentenceReader,
    params: Params,
) -> Drafter:
    """A generator on the pretrained `encoder`. Its weights are random, or `start_from.model`'s."""
    model, use = params.active_profile.model, params.use
    reports = [tokens_of(reader.target(study["report"])) for study in train]
    clinical = ClinicalFeatures.of_embeddings(embeddings)
    config = GeneratorConfig(
        params.generator,
        model.width,
        model.layers,
        model.heads,
        model.feedforward,
        model.max_tokens,
        clinical.width if use.clinical_features else 0,
        embeddings.width,
        use.mmsa,
        use.matching_loss,
        use.description_loss,
        model.stop_weight,
        model.reads_regions,
    )
    lender = None
    if params.start_from.model:
        folder = Path(params.start_from.model)
        lender = Drafter.load(folder, Labeler(folder / "phrases"))
    # A model of format 1 may have learned names, which must not pass into this one.
    lent = lender.vocabulary.words if lender else ()
    if lender and not lender.decoding.deidentify:
        lent = tuple(filter(reader.allow_list.is_allowed, lent))
    min_count = model.min_word_count or default_min_count(len(reports))
    vocabulary = Vocabulary.of(chain(*reports, lent * min_count), min_count)
    decoding = _decoding(train, reports, vocabulary, params)
    torch.manual_seed(params.seed)
    drafter = Drafter(encoder, config, vocabulary, clinical, decoding, reader.labeler)
    drafter.generator.before_training(embeddings.of)
    if lender:
        _copy_generator(lender, drafter, str(params.start_from.model))
    return drafter


def _decoding(
    train: list[Row], reports: list[list[str]], vocabulary: Vocabulary, params: Params
) -> DecodingConfig:
    profile = params.active_profile
    model, decoding = profile.model, profile.decoding
    follows_findings = generator_class(params.generator).follows_findings
    ngrams, min_tokens = None, 0
    if decoding.consensus and follows_findings:
        ngrams = NgramCounts.of([study["report"] for study in train], vocabulary.words)
        ngrams = replace(ngrams, sentences=_commonest(reports, ngrams.sentences))
    elif decoding.min_length_quantile:
        shortest = np.quantile(list(map(len, reports)), decoding.min_length_quantile)
        min_tokens = min(int(shortest), model.max_tokens // 2)
    search = BeamConfig(
        params.beam_size,
        model.max_tokens,
        min_tokens,
        decoding.length_penalty,
        decoding.block_repeats,
    )
    return DecodingConfig(
        search,
        model.drop_history,
        model.findings_first,
        decoding.use_clinical,
        several_views=any(
            len(study["views"]) > 1 and (profile.encoder.lateral or study["views"][0] != "frontal")
            for study in train
        ),
        ngrams=ngrams,
        known_sentences=known_sentences(reports)
        if follows_findings or decoding.consensus
        else None,
        reads_decisions=bool(profile.teacher.recombined or profile.student.recombined),
        has_impression=2 * sum(bool(study["impression"]) for study in train) >= len(train),
        deidentify=True,
        stored_size=profile.images.size,
    )


def _commonest(reports: list[list[str]], recurring: tuple[str, ...]) -> tuple[str, ...]:
    """Those of the `recurring` sentences that the training targets have most often."""
    sentences = (f"{one} ." for r in reports for one in f"{' '.join(r)} ".split(" . ")[:-1])
    wanted = set(recurring)
    counts = Counter(one for one in sentences if one in wanted)
    return tuple(sorted(one for one, _ in counts.most_common(_MAX_STOCK_SENTENCES)))


@torch.no_grad()
def _copy_generator(lender: Drafter, drafter: Drafter, name: str) -> None:
    """Weights with a row for each word are copied word by word, as the vocabularies differ."""
    if lender.config != drafter.config or lender.generator.labels != drafter.generator.labels:
        raise InputError(
            f"start_from.model: {name} has other labels or another generator ({lender.config}) "
            f"than this run ({drafter.config}). Use its profile and phrases, or borrow only "
            "start_from.encoder and start_from.scorer"
        )
    ours = {word: row for row, word in enumerate(drafter.vocabulary.words)}
    shared = [(row, ours[w]) for row, w in enumerate(lender.vocabulary.words) if w in ours]
    their_rows, our_rows = map(list, zip(*shared, strict=True))
    lent = lender.generator.state_dict()
    for key, weight in drafter.generator.state_dict().items():
        if key.endswith(("embed.weight", ".out.weight", ".out.bias")):
            weight[our_rows] = lent[key][their_rows]
        elif weight.shape == lent[key].shape:
            weight.copy_(lent[key])
        else:
            raise InputError(f"start_from.model: {name} has another encoder.width than this run")
