"""Which unreported studies a radiologist should report next."""

import json
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from radscribe.core import artifacts, params, schemas
from radscribe.core.arrays import RowFile
from radscribe.core.errors import InputError
from radscribe.core.progress import track
from radscribe.core.schemas import Row
from radscribe.models.classifier.frozen import use_feature_cache
from radscribe.models.drafter import Drafter
from radscribe.models.encoder.examples import labels_of, read_examples
from radscribe.models.encoder.inputs import stored_exams
from radscribe.models.inference import Predictor
from radscribe.selftraining.pool import read_pool
from radscribe.text.labeler import Labeler
from radscribe.training import device


@dataclass(frozen=True)
class Choice:
    study: int
    disease: int
    """The disease for whose sake it is chosen most."""


def choose(
    probabilities: NDArray[np.float32], cases: NDArray[np.int64], count: int
) -> list[Choice]:
    """Picks studies one by one, by the cases of disease that each is expected to add.

    A model learns from a disease's cases, and gains less from each further one. So a case counts
    by one over the square root of the number that there would be by then. `probabilities` are
    [studies, diseases], and `cases` has each disease's number in the training reports.
    """
    expected, is_left = cases.astype(float), np.ones(len(probabilities), bool)
    chosen = []
    for _ in range(min(count, len(probabilities))):
        case_value = 1 / np.sqrt(1 + expected)
        best = int(np.where(is_left, probabilities @ case_value, -1).argmax())
        chosen.append(Choice(best, int((probabilities[best] * case_value).argmax())))
        expected, is_left[best] = expected + probabilities[best], False
    return chosen


def worklist(count: int) -> Iterator[Row]:
    """The chosen studies of the workspace's last run, each with its `draft` and `reason`."""
    # An earlier release's run lacks some of these.
    needed = artifacts.PROVENANCE, artifacts.TARGETS, artifacts.SCREENED_OUT, artifacts.INDICATIONS
    if missing := [path for path in (*needed, artifacts.IMAGES) if not path.is_file()]:
        raise InputError(f"there is no {missing[0]}: run `dvc repro` in this folder first")
    run, provenance = params.load(), json.loads(artifacts.PROVENANCE.read_bytes())
    train = schemas.read(artifacts.TRAIN, ["study_id", "source"])
    # Nobody here can report a study of an external pool.
    pool = [study for study in read_pool().to_pylist() if study["source"] == train[0]["source"]]
    if not pool:
        raise InputError("the data set has no unreported study to choose from")
    this, variant = provenance["models"]["best"]
    drafter = Drafter.load(artifacts.Round(this).variant(variant), Labeler(artifacts.PHRASES))
    use_feature_cache(drafter, artifacts.CACHE)
    predictor = Predictor(
        drafter, device.start(run.compute), run.active_profile.decoding.batch_size
    )
    store, labels = RowFile(artifacts.IMAGES), drafter.classifier.labels
    diseases = labels.diseases
    drafts = predictor.draft(stored_exams(track(pool, "Reading the pool"), store))
    probabilities = np.stack([one.probabilities[: len(diseases)].numpy() for one in drafts])
    cases = (
        labels_of(read_examples(artifacts.TRAIN, labels))[:, : len(diseases)].sum(0).long().numpy()
    )
    choices = choose(probabilities, cases, count)
    studies = [pool[choice.study] for choice in choices]
    drafts = predictor.draft(stored_exams(studies, store))
    for choice, study, drafted in zip(choices, studies, drafts, strict=True):
        chances = probabilities[choice.study]
        reason = (
            f"{chances.sum():.1f} findings expected; {chances[choice.disease]:.0%} chance of "
            f"{diseases[choice.disease]}, which {cases[choice.disease]} training reports name"
        )
        yield study | {"draft": predictor.default_draft(drafted).report, "reason": reason}
