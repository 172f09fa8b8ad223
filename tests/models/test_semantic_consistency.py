"""Zhou et al.'s attentions and losses, against cases small enough to work out with a pencil."""

from math import exp, log, tanh

import pytest
import torch
from pytest import approx
from torch import tensor

from radscribe.models.encoder.heads import SelfAttention
from radscribe.models.encoder.network import Encoded, finding_losses
from radscribe.models.encoder.training import EncoderObjective
from radscribe.models.generators.hierarchical import losses
from radscribe.models.generators.hierarchical.attention import SemanticAttention, top_labels
from radscribe.models.generators.hierarchical.words import WordDecoder
from radscribe.models.generators.vocabulary import END, PAD, START, STOP

REAL = tensor([[True, True], [True, False]])


def sigmoid(x):
    return 1 / (1 + exp(-x))


def encoded(**fields):
    return Encoded(**dict.fromkeys(Encoded.__dataclass_fields__) | fields)


def with_unit_weights(module):
    for name, weight in module.named_parameters():
        torch.nn.init.constant_(weight, 0 if name.endswith("bias") else 1)
    return module


def test_semantic_attention_follows_equations_1_to_6():
    attention = with_unit_weights(SemanticAttention(1, 1, 1, 1, self_attention=True))
    attention.gamma_semantic.data, attention.gamma_self.data = tensor(0.7), tensor(0.2)
    attention.fuse.weight.data = tensor([[1.0, 10.0, 100.0]])
    image = encoded(
        regions=tensor([[[1.0], [-2.0], [9.0]]]),
        visible=tensor([[True, True, False]]),
        self_attention=tensor([[0.25, 0.75, 0.0]]),
    )
    attend = attention.prepare(image, labels=tensor([[[3.0], [0.0]]]), clinical=tensor([[2.0]]))

    context, looked = attend(tensor([[0.5]]))

    first = sigmoid(tanh(1.5) - tanh(-1.5))
    visual = (0.7 * first + 0.2 * 0.25) * 1 + (0.7 * (1 - first) + 0.2 * 0.75) * -2
    clinical, label = sigmoid(tanh(2.5)) * 2, sigmoid(tanh(0.1 * 3 + 0.5)) * 3
    assert looked[0].tolist() == approx([first, 1 - first, 0])
    assert context.item() == approx(visual + 10 * clinical + 100 * label)


def test_only_the_twenty_likeliest_labels_are_attended_and_those_under_a_half_are_zero():
    margins = torch.arange(50.0)[None] - 46.5
    chosen = top_labels(margins, embeddings=torch.arange(50.0)[:, None])
    assert chosen.flatten().tolist() == [49, 48, 47] + [0] * 17


def test_self_attention_adds_context_and_reports_what_each_region_receives():
    attention = with_unit_weights(SelfAttention(4))
    regions = tensor([[[1.0, 0, 0, 0], [0, 2.0, 0, 0], [7.0, 7, 7, 7]]])

    out, received = attention(regions, tensor([[True, True, False]]))

    # The queries, keys and values are the regions' sums, 1 and 2.
    to_second = [sigmoid(2 - 1), sigmoid(4 - 2)]
    assert received[0].tolist() == approx([1 - sum(to_second) / 2, sum(to_second) / 2, 0])
    assert out[0, 0].tolist() == approx([x + 1 + to_second[0] for x in (1, 0, 0, 0)])


def test_the_label_loss_skips_unknown_labels():
    found = finding_losses(encoded(logits=tensor([[2.0, -1, 5]])), tensor([[1.0, 0, -1]]), None)
    assert found["labels"].item() == approx(-log(sigmoid(2)) - log(sigmoid(1)))


def test_the_report_embedding_loss_is_the_mean_squared_distance():
    output = encoded(logits=torch.zeros(2, 1), report=tensor([[1.0, 2], [5, 5]]))
    batch = {"hard_labels": torch.zeros(2, 1), "attributes": None, "report": torch.zeros(2, 2)}
    found = EncoderObjective(lambda _: output)(batch)
    assert found["report"].item() == approx(3 * (1 + 4 + 25 + 25) / 2)


def test_the_sentence_loss_is_each_reports_mean_squared_distance():
    predicted = tensor([[[1.0, 0], [0, 2]], [[3, 0], [99, 99]]])
    loss = losses.sentence_loss(predicted, torch.zeros(2, 2, 2), REAL)
    assert loss.item() == approx(((1 + 4) / 2 + 9) / 2)


def test_the_stop_loss_wants_a_stop_at_the_last_sentence_only():
    loss = losses.stop_loss(tensor([[-1.0, 2], [3, 99]]), REAL)
    assert loss.item() == approx(-((log(sigmoid(1)) + log(sigmoid(2))) / 2 + log(sigmoid(3))) / 2)


def test_the_description_loss_is_the_mean_cross_entropy_over_labels():
    loss = losses.description_loss(tensor([[0.0, 2]]), tensor([[1.0, 0]]))
    assert loss.item() == approx((log(2) - log(sigmoid(-2))) / 2)


def test_the_matching_loss_follows_equation_9():
    images = tensor([[1.0, 0], [0.6, 0.8]])
    sentences = tensor([[[1.0, 0], [0, 1]], [[0.8, 0.6], [9, 9]]])
    negatives = tensor([1, 0]), tensor([[2, 2], [1, 0]])
    # Study 0 matches with 0.5, against 0.7 and 0.8; study 1 with 0.96, against 0.8 and 0.8.
    expected = ((0.2 - 0.5 + 0.7) + (0.2 - 0.5 + 0.8) + 2 * (0.2 - 0.96 + 0.8)) / 2
    assert losses.matching_loss(images, sentences, REAL, negatives).item() == approx(expected)


def test_the_word_loss_sums_over_words_and_skips_padding():
    decoder = WordDecoder(5, 2)
    decoder.out.weight.data.zero_()
    decoder.out.bias.data = tensor([0.1, 0.1, 0.2, 0.1, 0.5]).log()
    loss = decoder.loss(tensor([[START, STOP, END], [START, END, PAD]]), torch.zeros(2, 2))
    assert loss.item() == approx(-log(0.5) - 2 * log(0.2))


@pytest.mark.parametrize("normal", [[True, True, False, True], [False] * 4])
def test_negatives_come_from_the_other_kind_of_study_or_else_from_any_other(normal):
    torch.manual_seed(0)
    normal, real = tensor(normal), torch.arange(3) < tensor([[1], [3], [2], [2]])
    for _ in range(20):
        images, sentences = losses.draw_negatives(normal, real)
        owners = torch.cat([images[:, None], sentences // 3], 1)
        assert real.flatten()[sentences].all()
        assert (owners != torch.arange(4)[:, None]).all()
        assert (normal[owners] != normal[:, None]).all() == normal.any()
