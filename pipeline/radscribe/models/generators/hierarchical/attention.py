"""Multi-modality semantic attention (Zhou et al., section 3.2)."""

from collections.abc import Callable

import torch
from torch import Tensor, nn

from radscribe.models.encoder.network import Encoded

TOP_LABELS = 20
# Label embeddings are long. At full length they saturate eq. 3's tanh, which then hides the state.
_LABEL_KEY_SCALE = 0.1
Attend = Callable[[Tensor], tuple[Tensor, Tensor]]
"""From the sentence decoder's state to ctx^t [studies, width] and attention [studies, regions]."""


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

    def prepare(self, encoded: Encoded, labels: Tensor, clinical: Tensor) -> Attend:
        """The keys are projected once for a batch, since no sentence changes them."""
        region_keys = self.visual.feature(encoded.regions)
        label_keys = self.label.feature(labels * _LABEL_KEY_SCALE)
        if self.clinical is not None:
            clinical_key = self.clinical.feature(clinical[:, None])

        def attend(state: Tensor) -> tuple[Tensor, Tensor]:
            scores = self.visual(region_keys, state)
            semantic = scores.masked_fill(~encoded.visible, -torch.inf).softmax(1)  # eq. 1
            weights = self.gamma_semantic * semantic + self.gamma_self * encoded.self_attention
            attended = [(weights[..., None] * encoded.regions).sum(1)]  # eq. 4
            if self.clinical is not None:
                # A softmax over one vector is always 1, so eq. 2 is a gate.
                attended.append(self.clinical(clinical_key, state).sigmoid() * clinical)  # eq. 5
            gates = self.label(label_keys, state).sigmoid()  # eq. 3
            attended.append((gates[..., None] * labels).sum(1))  # eq. 6
            return self.fuse(torch.cat(attended, 1)), semantic

        return attend


class NoAttention(nn.Module):
    """Ours-wo-MMSA: one layer over the global feature and the clinical features."""

    def __init__(self, regions: int, clinical: int, width: int) -> None:
        super().__init__()
        self.clinical_width = clinical
        self.fuse = nn.Linear(regions + clinical, width)

    def prepare(self, encoded: Encoded, labels: Tensor, clinical: Tensor) -> Attend:
        features = encoded.pooled, clinical[:, : self.clinical_width]
        return lambda _: (self.fuse(torch.cat(features, 1)), encoded.self_attention)
