"""What the worklist is worth, measured by revealing hidden reports.

Each seed starts from 5% of the training reports, and adds more by the worklist or at random. The
model that chooses and that is scored is the teacher's frontal probe alone, since it refits in a
second. Run it in a workspace after the `probes` stage of a profile that has probes.
"""

from statistics import fmean

import torch
from torch import Tensor

from radscribe.core import artifacts, params, schemas
from radscribe.core.arrays import RowFile
from radscribe.core.schemas import Row
from radscribe.data.splits.split import within_budget
from radscribe.evaluation.metrics.classifier import classifier_auc
from radscribe.models.encoder.calibration import Calibration
from radscribe.models.ensemble.frozen import FeatureCache
from radscribe.models.ensemble.probes import Probes
from radscribe.models.ensemble.ridge import RidgeProbe
from radscribe.selftraining.worklist import choose
from radscribe.text.labeler import Labeler
from radscribe.text.targets.findings import LabelSet
from radscribe.training import device

_SEEDS = range(3)


def main() -> None:
    runtime, labeler = device.start(params.load().compute), Labeler(artifacts.PHRASES)
    label_set, store = LabelSet.of(labeler, patterns=False), RowFile(artifacts.IMAGES)
    diseases, backbones = len(label_set.diseases), Probes.load(artifacts.PROBES).backbones
    caches = [FeatureCache(one, store, artifacts.CACHE, runtime) for one in backbones]

    def read(studies: list[Row]) -> tuple[list[Tensor], Tensor]:
        rows = [study["image_rows"][0] for study in studies]
        statuses = (labeler.label(study["report"]).diseases for study in studies)
        labels = torch.stack([torch.from_numpy(label_set.vector(one)) for one in statuses])
        return [cache.take(rows) for cache in caches], labels

    train = schemas.read(artifacts.TRAIN) + schemas.read(artifacts.HIDDEN)
    test = schemas.read(artifacts.TEST)
    (features, labels), (test_features, _) = read(train), read(test)
    validation_features, validation_labels = read(schemas.read(artifacts.VALIDATION))
    ids = [study["study_id"] for study in train]

    def fitted(rows: list[int]) -> tuple[RidgeProbe, Calibration]:
        blocks, patients = [f[rows] for f in features], [train[r]["patient_id"] for r in rows]
        probe = RidgeProbe.fit(blocks, [1.0] * len(blocks), labels[rows], diseases, patients)[0]
        calibration = Calibration(len(label_set.names), diseases)
        calibration.fit(probe(validation_features), validation_labels, labels[rows])
        return probe, calibration

    def figures(rows: list[int], first: list[int]) -> list[float]:
        probe, calibration = fitted(rows)
        chances = calibration(probe(test_features))
        named = [dict(zip(label_set.names, row, strict=True)) for row in chances.tolist()]
        auc = classifier_auc(named, [study["report"] for study in test], labeler)["mean_auc"]
        added = labels[sorted(set(rows) - set(first)), :diseases].sum()
        return [float(added), auc, float(chances[:, :diseases].sum(1).mean())]

    results: dict[str, list[list[float]]] = {}
    for seed in _SEEDS:
        budgets = {share: within_budget(ids, share, seed) for share in (0.05, 0.1, 0.2)}
        first, tenth, fifth = ([i for i, s in enumerate(ids) if s in b] for b in budgets.values())
        pool, (probe, calibration) = sorted(set(range(len(ids))) - set(first)), fitted(first)
        chances = calibration(probe([f[pool] for f in features]))[:, :diseases].numpy()
        cases = labels[first, :diseases].sum(0).long().numpy()
        chosen = [pool[one.study] for one in choose(chances, cases, len(tenth) - len(first))]
        arms = {"5%": first, "10%, by the worklist": first + chosen}
        for name, rows in (arms | {"10%, at random": tenth, "20%, at random": fifth}).items():
            results.setdefault(name, []).append(figures(rows, first))

    print("| Reports | Findings revealed | Test mean AUC | Mean | Findings expected in a study |")
    print("|---|---|---|--:|--:|")
    for name, seeds in results.items():
        added, aucs, expected = zip(*seeds, strict=True)
        each = " / ".join(f"{n:.0f}" for n in added), " / ".join(f"{auc:.3f}" for auc in aucs)
        print(f"| {name} | {each[0]} | {each[1]} | {fmean(aucs):.3f} | {fmean(expected):.2f} |")


if __name__ == "__main__":
    main()
