"""The sentence-level losses of Zhou et al., section 3.3.

`real` [studies, sentences] is true for the sentences that a report has.
"""

import torch
from torch import Tensor
from torch.nn import functional as F

WEIGHTS = {"matching": 10.0, "description": 10.0, "sentence": 1.0, "words": 1.0}
"""Eq. 10. The stop loss's weight is the param `model.stop_weight`."""
MARGIN = 0.2


def sentence_mean(values: Tensor, real: Tensor) -> Tensor:
    """The mean over each report's sentences of `values` [studies, sentences, ...]."""
    weights = real / real.sum(1, keepdim=True)
    return torch.einsum("bs,bs...->b...", weights.to(values.dtype), values)


def sentence_loss(predicted: Tensor, embeddings: Tensor, real: Tensor) -> Tensor:
    """L_sent: the squared distance to each true sentence's embedding."""
    return sentence_mean((predicted - embeddings).square().sum(-1), real).mean()


def stop_loss(logits: Tensor, real: Tensor) -> Tensor:
    """L_stop: the target is 1 for a report's last sentence and 0 before it."""
    last = real & ~F.pad(real[:, 1:], (0, 1))
    each = F.binary_cross_entropy_with_logits(logits.float(), last.float(), reduction="none")
    return sentence_mean(each, real).mean()


def description_loss(logits: Tensor, labels: Tensor) -> Tensor:
    """L_DA, on the logits [studies, labels] read from a report's mean sentence."""
    return F.binary_cross_entropy_with_logits(logits.float(), labels)


def draw_negatives(normal: Tensor, real: Tensor) -> tuple[Tensor, Tensor]:
    """For each study, another study's index [studies] and other studies' sentences
    [studies, sentences], as indices into the flattened batch. A normal study draws from the
    abnormal ones and the reverse; in a batch of one kind it draws from any other."""
    others = ~torch.eye(len(normal), dtype=torch.bool, device=normal.device) | (len(normal) == 1)
    opposite = normal[:, None] != normal[None]
    allowed = torch.where(opposite.any(1, keepdim=True), opposite, others)
    sentences = (allowed[..., None] & real).flatten(1).float()
    return allowed.float().multinomial(1)[:, 0], sentences.multinomial(
        real.shape[1], replacement=True
    )


def matching_loss(
    images: Tensor, sentences: Tensor, real: Tensor, negatives: tuple[Tensor, Tensor]
) -> Tensor:
    """L_ISM, eq. 9, for `images` [studies, latent] and `sentences` [studies, sentences, latent]."""
    own = sentence_mean(sentences, real)
    others = sentence_mean(sentences.flatten(0, 1)[negatives[1]], real)
    matched = (images * own).sum(1)
    wrong_image, wrong_sentences = (images[negatives[0]] * own).sum(1), (images * others).sum(1)
    return (
        (MARGIN - matched + wrong_image).relu() + (MARGIN - matched + wrong_sentences).relu()
    ).mean()
