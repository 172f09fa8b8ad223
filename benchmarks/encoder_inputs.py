"""What a larger image, the lateral view or a larger backbone would add to the `cpu` encoder.

Each gives frozen features to a ridge classifier, cross-validated by patient over the training and
validation studies of the workspace's last split.
"""

import time
import zlib

import torch
from sklearn.metrics import roc_auc_score
from torch import Tensor
from torch.nn import functional as F

from radscribe.core import artifacts, schemas
from radscribe.evaluation.metrics.findings import finding_names
from radscribe.evaluation.metrics.scorecard import MIN_CASES
from radscribe.models.backbones.backbone import Backbone, locate
from radscribe.models.encoder.inputs import Pixels
from radscribe.text.labeler import Labeler

_FOLDS, _BATCH = 5, 16
_PENALTIES = (1e3, 1e4, 1e5)


@torch.no_grad()
def _features(name: str, size: int, rows: list[int]) -> tuple[Tensor, float]:
    """Each channel's mean and maximum, and the CPU seconds that they took."""
    architecture, weights = locate(name, True, "backbone")
    backbone, images = Backbone(architecture, size, 32, weights).eval(), Pixels(artifacts.IMAGES)
    start, parts = time.process_time(), []
    for first in range(0, len(rows), _BATCH):
        pixels = images.read(rows[first : first + _BATCH])[:, None]
        maps = backbone(F.interpolate(pixels, size, mode="bilinear", antialias=True)[:, 0])
        parts.append(torch.cat([maps.mean((2, 3)), maps.amax((2, 3))], 1))
    return torch.cat(parts), time.process_time() - start


def _mean_auc(features: Tensor, ill: Tensor, folds: Tensor) -> float:
    """At the best of the penalties."""
    features = (features - features.mean(0)) / (features.std(0) + 1e-6)
    kernel = (features @ features.T).double()

    def auc(penalty: float) -> float:
        scores = torch.zeros(ill.shape).double()
        for fold in range(_FOLDS):
            held, targets = folds == fold, ill[folds != fold].double()
            system = kernel[~held][:, ~held] + penalty * torch.eye(len(targets))
            weights = torch.linalg.solve(system, targets - targets.mean(0))
            scores[held] = kernel[held][:, ~held] @ weights
        return float(roc_auc_score(ill.numpy(), scores.numpy()))

    return max(map(auc, _PENALTIES))


def main() -> None:
    labeler = Labeler(artifacts.PHRASES)
    studies = schemas.read(artifacts.TRAIN) + schemas.read(artifacts.VALIDATION)
    found = [labeler.label(study["report"]).found for study in studies]
    ill = torch.tensor([[one in f for one in finding_names(labeler)] for f in found])
    ill = ill[:, ill.sum(0) >= MIN_CASES]
    folds = torch.tensor([zlib.crc32(study["patient_id"].encode()) % _FOLDS for study in studies])
    frontal, last = ([study["image_rows"][view] for study in studies] for view in (0, -1))

    def show(name: str, features: Tensor, seconds: float) -> None:
        auc = _mean_auc(features, ill, folds)
        print(f"| {name} | {auc:.3f} | {1000 * seconds / len(studies):.0f} |", flush=True)

    print(f"{len(studies)} studies, {ill.shape[1]} diseases\n")
    print("| Input | Mean AUC | CPU ms a study |\n|---|--:|--:|")
    usual, seconds = _features("resnet18.a1_in1k", 224, frontal)
    show("ResNet-18, 224 pixels", usual, seconds)
    lateral, more = _features("resnet18.a1_in1k", 224, last)
    show("With the lateral view", torch.cat([usual, lateral], 1), seconds + more)
    show("320 pixels", *_features("resnet18.a1_in1k", 320, frontal))
    show("ResNet-50", *_features("resnet50.a1_in1k", 224, frontal))


if __name__ == "__main__":
    main()
