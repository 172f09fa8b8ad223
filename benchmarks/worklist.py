"""What the worklist is worth, measured by revealing hidden reports.

Each seed starts from 5% of the training reports, and adds more by the worklist or at random. The
model that chooses and that is scored is the teacher's frontal probe alone, since it refits in a
second. Run it in a workspace after the `teacher` stage of a profile that has probes.
"""

import math
from statistics import fmean

import torch
from torch import Tensor

from radscribe.core import artifacts, params, schemas
from radscribe.core.arrays import RowFile
from radscribe.core.schemas import Row
from radscribe.data.splits.split import within_budget
from radscribe.models.calibration.auc import mean_disease_auc
from radscribe.models.calibration.calibration import Calibration
from radscribe.models.calibration.scaling import fit_scale, pooled_prevalence
from radscribe.models.classifier.frozen import use_feature_cache
from radscribe.models.classifier.members import load_member, predict
from radscribe.models.classifier.members.probes import Probes
from radscribe.models.encoder.inputs import InputFormat, stored_exams
from radscribe.selftraining.worklist import choose
from radscribe.text.labeler import Labeler
from radscribe.text.targets.findings import LabelSet
from radscribe.text.targets.sentences import whole_report
from radscribe.training import device

_SEEDS = range(3)


def main() -> None:
    runtime, labeler = device.start(params.load().compute), Labeler(artifacts.PHRASES)
    label_set, store = LabelSet.of(labeler, patterns=False), RowFile(artifacts.IMAGES)
    diseases, inputs = len(label_set.diseases), InputFormat()
    backbones = load_member(artifacts.MEMBERS / "probes-0").backbones

    def labels_of(studies: list[Row]) -> Tensor:
        statuses = (labeler.label(whole_report(study)).diseases for study in studies)
        return torch.stack([torch.from_numpy(label_set.vector(one)) for one in statuses])

    train = schemas.read(artifacts.TRAIN) + schemas.read(artifacts.HIDDEN)
    validation, test = schemas.read(artifacts.VALIDATION), schemas.read(artifacts.TEST)
    labels, ids = labels_of(train), [study["study_id"] for study in train]

    def probabilities(rows: list[int], studies: list[Row]) -> Tensor:
        """Of `studies`, from a probe on these rows of the training reports."""
        probes = Probes(backbones, len(label_set.names))
        use_feature_cache(probes, artifacts.CACHE)
        probes.regress([train[row] for row in rows], labels[rows], diseases, store, runtime)
        held_out, wanted = (
            predict(probes, stored_exams(one, store), inputs, runtime).logits
            for one in (validation, studies)
        )
        calibration, truth = Calibration(label_set), labels_of(validation)
        prevalence = pooled_prevalence(truth, labels[rows], diseases) * labels[rows].any(0)
        fit_scale(calibration, held_out, truth, prevalence)
        return torch.as_tensor(calibration(wanted))[:, :diseases]

    def figures(rows: list[int], first: list[int]) -> list[float]:
        chances = probabilities(rows, test)
        auc = mean_disease_auc(chances, labels_of(test), diseases) or math.nan
        added = labels[sorted(set(rows) - set(first)), :diseases].sum()
        return [float(added), auc, float(chances.sum(1).mean())]

    results: dict[str, list[list[float]]] = {}
    for seed in _SEEDS:
        budgets = {share: within_budget(ids, share, seed) for share in (0.05, 0.1, 0.2)}
        first, tenth, fifth = ([i for i, s in enumerate(ids) if s in b] for b in budgets.values())
        pool = sorted(set(range(len(ids))) - set(first))
        chances = probabilities(first, [train[row] for row in pool]).numpy()
        cases = labels[first, :diseases].sum(0).long().numpy()
        chosen = [pool[row] for row in choose(chances, cases, len(tenth) - len(first))]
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
