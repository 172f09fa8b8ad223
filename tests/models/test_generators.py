"""Generators with random weights, which write the worst sentences that there are."""

import sys
from dataclasses import replace
from types import SimpleNamespace
from unittest import mock

import pytest
import torch

from radscribe.data.phantom.dataset import make
from radscribe.evaluation.metrics.scorecard import wording_tally
from radscribe.models.encoder.network import Encoded
from radscribe.models.generators import guided
from radscribe.models.generators.beam import BeamConfig
from radscribe.models.generators.consensus import NgramCounts
from radscribe.models.generators.grounding import Grounding, known_sentences
from radscribe.models.generators.hierarchical.generator import (
    HierarchicalConfig,
    HierarchicalGenerator,
)
from radscribe.models.generators.interface import Context, DecodingConfig
from radscribe.models.generators.transformer import TransformerConfig
from radscribe.models.generators.vocabulary import Vocabulary
from radscribe.text import tokenization
from radscribe.text.labeler import Labeler
from radscribe.text.targets.findings import LabelSet
from radscribe.text.targets.sentences import SentenceReader

LABELER = Labeler()
READER, LABELS = SentenceReader(LABELER), LabelSet.of(LABELER, patterns=True)
SEARCH = BeamConfig(beams=3, max_tokens=24)


def read(text):
    return [READER.sentence(tuple(one)) for one in tokenization.sentence_tokens(text)]


@pytest.fixture
def generator():
    reports = [make(number).report.split("FINDINGS: ")[1].split("\n")[0] for number in range(20)]
    targets = [[token for one in read(report) for token in one.tokens] for report in reports]
    words = Vocabulary.of((token for target in targets for token in target), 1)
    ngrams, known = NgramCounts.of(reports, words.words), known_sentences(targets)
    decoding = DecodingConfig(SEARCH, True, True, False, ngrams, known_sentences=known)
    config = TransformerConfig(width=16, max_tokens=24, layers=1, heads=2, feedforward=16)
    torch.manual_seed(0)
    encoder = SimpleNamespace(labels=LABELS)
    return guided.GuidedGenerator(config, encoder, words, READER, decoding).eval()


@pytest.fixture
def choices():
    """[studies, candidates, diseases, 4]."""
    torch.manual_seed(1)
    attributes = torch.zeros(4, 3, len(LABELS.diseases), 4, dtype=torch.long)
    attributes[..., 0] = torch.rand(attributes.shape[:3]) < 0.1
    return attributes


@torch.no_grad()
def write(generator, choices):
    context = Context(None, None, choices[:, 0], None, choices[:, 1:])
    return [[one.report for one in study] for study in generator.write(context, SEARCH)]


def test_each_candidate_is_sound_and_is_the_draft_for_its_own_findings(generator, choices):
    written = write(generator, choices)
    for reports, study in zip(written, choices, strict=True):
        assert not any(faults.any() for faults in wording_tally(reports, LABELER).values())
        for report, findings in zip(reports, study, strict=True):
            expected = {LABELS.diseases[index] for index in findings[:, 0].nonzero()}
            assert LABELER.label(report).found == expected
    generator.train().eval()
    alone = [write(generator, study[None].flip(1))[0][::-1] for study in choices]
    assert alone == written


def test_a_set_of_findings_is_decoded_once_until_the_weights_change(generator, choices):
    first = write(generator, choices)
    with mock.patch.object(guided, "decode", wraps=guided.decode) as decode:
        assert write(generator.eval(), choices.flip(0)) == first[::-1]
        assert not decode.called
        for change in (generator.train, lambda: generator.load_state_dict(generator.state_dict())):
            decode.reset_mock()
            change()
            write(generator.eval(), choices)
            assert decode.called


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux forks workers")
def test_other_processes_check_the_same_candidates(generator, choices):
    with generator.checker.in_processes(2):
        shared = write(generator, choices)
    assert "_rewriter" not in vars(generator.checker)
    assert write(generator.train().eval(), choices) == shared
    assert "_rewriter" in vars(generator.checker)


def test_a_spliced_sentence_that_no_rule_catches_is_dropped():
    taught = read("The lungs are clear. The trachea is midline.")
    known = known_sentences([[token for one in taught for token in one.tokens]])
    written = read("The lungs are midline. The trachea is midline.")
    assert Grounding(READER)(written, [], {}) == written
    assert Grounding(READER, known)(written, [], {}) == written[1:]


def test_the_evaluation_counts_broken_sentences():
    reports = ["No focal.", "The heart size is no pneumothorax.", "No pneumothorax."]
    assert wording_tally(reports, LABELER)["broken_sentences"].tolist() == [1, 1, 0]


@torch.no_grad()
def write_hierarchically(guided_generator, choices, other_margins, **decoding):
    torch.manual_seed(0)
    sizes = {"width": 16, "max_tokens": 24, "clinical_width": 2, "embedding_width": 8}
    switches = {"mmsa": True, "matching_loss": True, "description_loss": True, "stop_weight": 1}
    generator = HierarchicalGenerator(
        HierarchicalConfig(**sizes, **switches),
        SimpleNamespace(labels=LABELS, width=4, self_attention=True),
        guided_generator.vocabulary,
        READER,
        replace(guided_generator.decoding, **decoding),
    ).eval()
    generator.before_training(lambda names: torch.randn(len(names), 8).numpy())
    regions, weights = torch.randn(4, 2, 4), torch.full((4, 2), 0.5)
    image = {"regions": regions, "visible": weights > 0, "self_attention": weights}
    encoded = Encoded(**dict.fromkeys(Encoded.__dataclass_fields__) | image)
    margins = torch.full((4, len(LABELS.names)), other_margins)
    margins[:, : len(LABELS.diseases)] = choices[:, 0, :, 0] - 0.5
    context = Context(encoded, margins, choices[:, 0], torch.zeros(4, 2), choices[:, 1:])
    return generator.write(context, SEARCH)


@pytest.mark.parametrize("reads_decisions", [False, True])
def test_only_the_published_decoder_is_swayed_by_no_finding_and_the_patterns(
    generator, choices, reads_decisions
):
    settings = {"known_sentences": None, "reads_decisions": reads_decisions}
    low, high = (write_hierarchically(generator, choices, m, **settings) for m in (-1.0, 1.0))
    assert (low[0][0].log_prob == high[0][0].log_prob) == reads_decisions


def test_a_grounded_hierarchical_draft_has_its_findings_and_a_map_for_each_sentence(
    generator, choices
):
    written = write_hierarchically(generator, choices, 1.0)
    for candidates, study in zip(written, choices, strict=True):
        for one, findings in zip(candidates, study, strict=True):
            expected = {LABELS.diseases[index] for index in findings[:, 0].nonzero()}
            assert LABELER.label(one.report).found == expected
            assert len(one.sentence_maps) == len(read(one.report))
