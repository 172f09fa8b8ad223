"""Multi-modality semantic attention (Zhou et al., section 3.2)."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn

from radscribe.models.encoder.network import Encoded

TOP_LABELS = 20
# Label embeddings are long. At full length they saturate eq. 3's tanh, which then hides the state.
_LABEL_KEY_SCALE = 0.1


def top_labels(margins: Tensor, embeddings: Tensor) -> Tensor:
    """[studies, K, width]: embeddings of the K likeliest labels, zero where one is under 0.5."""
    top = margins.topk(min(TOP_LABELS, margins.shape[1]))
    return embeddings[top.indices] * (top.values.sigmoid() >= 0.5)[..., None]


class AdditiveScore(nn.Module):
    """The exponent of eq. 1 to 3: W tanh(W_x x + W_h h)."""

    def __init__(self, features: int, width: int) -> None:
        super().__init__()
        self.feature, self.state = nn.Linear(features, width), nn.Linear(width, width, bias=False)
        self.score = nn.Linear(width, 1)

    def forward(self, keys: Tensor, state: Tensor) -> Tensor:
        """[studies, items], from `keys` = `self.feature(x)` and the sentence decoder's state."""
        scores: Tensor = self.score(torch.tanh(keys + self.state(state)[:, None]))
        return scores[..., 0]


@dataclass(frozen=True)
class Modalities:
    """A batch's inputs to attention, with the projections that no sentence changes."""

    encoded: Encoded
    labels: Tensor
    clinical: Tensor
    keys: list[Tensor]


class SemanticAttention(nn.Module):
    def __init__(
        self, regions: int, labels: int, clinical: int, width: int, self_attention: bool
    ) -> None:
        super().__init__()
        self.visual, self.label = AdditiveScore(regions, width), AdditiveScore(labels, width)
        self.clinical = AdditiveScore(clinical, width) if clinical else None
        self.gamma_semantic = nn.Parameter(torch.tensor(0.5))
        self.gamma_self = nn.Parameter(
            torch.tensor(0.5 * self_attention), requires_grad=self_attention
        )
        self.fuse = nn.Linear(regions + clinical + labels, width)

    def prepare(self, encoded: Encoded, labels: Tensor, clinical: Tensor) -> Modalities:
        keys = [self.visual.feature(encoded.regions), self.label.feature(labels * _LABEL_KEY_SCALE)]
        if self.clinical is not None:
            keys.append(self.clinical.feature(clinical[:, None]))
        return Modalities(encoded, labels, clinical, keys)

    def forward(self, given: Modalities, state: Tensor) -> tuple[Tensor, Tensor]:
        """The context ctx^t [studies, width] and the semantic attention [studies, regions]."""
        encoded = given.encoded
        semantic = (
            self.visual(given.keys[0], state).masked_fill(~encoded.visible, -torch.inf).softmax(1)
        )  # eq. 1
        weights = self.gamma_semantic * semantic + self.gamma_self * encoded.self_attention
        attended = [(weights[..., None] * encoded.regions).sum(1)]  # eq. 4
        if self.clinical is not None:
            # A softmax over one vector is always 1, so eq. 2 is a gate.
            attended.append(self.clinical(given.keys[2], state).sigmoid() * given.clinical)  # eq. 5
        labels = self.label(given.keys[1], state).sigmoid()  # eq. 3
        attended.append((labels[..., None] * given.labels).sum(1))  # eq. 6
        return self.fuse(torch.cat(attended, 1)), semantic


class NoAttention(nn.Module):
    """Ours-wo-MMSA: one layer over the global feature and the clinical features."""

    def __init__(self, regions: int, clinical: int, width: int) -> None:
        super().__init__()
        self.clinical_width = clinical
        self.fuse = nn.Linear(regions + clinical, width)

    def prepare(self, encoded: Encoded, labels: Tensor, clinical: Tensor) -> Modalities:
        return Modalities(encoded, labels, clinical[:, : self.clinical_width], [])

    def forward(self, given: Modalities, state: Tensor) -> tuple[Tensor, Tensor]:
        context = self.fuse(torch.cat([given.encoded.pooled, given.clinical], 1))
        return context, given.encoded.self_attention
