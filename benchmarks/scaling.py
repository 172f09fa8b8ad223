"""Every stage's time and peak memory, on phantoms at two sizes ten times apart.

Networks are small and train for a few steps, since a schedule's steps are a param. What is left
is the work that grows with the studies.
"""

import csv
import json
import sys
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import yaml

from benchmarks.processes import timed
from radscribe.cli.trial import stages_in_order
from radscribe.cli.workspace import create
from radscribe.core.params.profile import merged
from radscribe.core.progress import say
from radscribe.core.tables import write_csv
from radscribe.data.phantom.dataset import write_dataset

_LABELLED = Path("films/labels.csv")
_STEPS = {"min_steps": 4, "max_steps": 4}
_PROBE = {"backbone": "resnet18.tv_in1k", "image_size": 32, "stride": 4}
_SMALL = {
    "images": {"size": 64},
    "pretrain": {"training": _STEPS},
    "encoder": {"image_size": 32, "training": _STEPS},
    "features": {"probes": {"small": _PROBE}},
    "scorer": {"probe": _PROBE, "training": _STEPS},
    "teacher": _STEPS,
    "student": _STEPS,
}


def measure(studies: int = 2000) -> dict[str, dict[int, dict[str, float]]]:
    figures: dict[str, dict[int, dict[str, float]]] = {}
    for size in (studies, 10 * studies):
        with TemporaryDirectory() as scratch:
            for name, cost in _each_stage(Path(scratch), size):
                say(f"{name}, {size:,} studies: {cost}")
                figures.setdefault(name, {})[size] = cost
    return figures


def _each_stage(folder: Path, size: int) -> Iterator[tuple[str, dict[str, float]]]:
    create(folder)
    changes = {"phantom": {"studies": size}, "labeled_fraction": 0.6, "tau": 0}
    changes |= {"pretrain_on": [str(_LABELLED)], "profiles": {"quick": _SMALL}}
    chosen = merged(yaml.safe_load((folder / "params.yaml").read_bytes()), changes)
    (folder / "params.yaml").write_text(yaml.safe_dump(chosen))
    write_dataset(folder / _LABELLED.parent, size)
    _write_labels(folder / _LABELLED)
    for stage in stages_in_order(folder):
        name, *number = stage.split()
        cost = timed(folder, f"stages.{name}", *number)
        if number in ([], ["1"]):  # The later rounds are closed, and only write empty outs.
            yield name, cost


def _write_labels(path: Path) -> None:
    """The same phantoms serve for pretraining, so that its stages grow with the others."""
    with path.with_name("truth.csv").open() as truth, path.with_name("studies.csv").open() as rows:
        drawn = {(row["study_id"], row["label"]) for row in csv.DictReader(truth)}
        labels = sorted({label for _, label in drawn})
        films = (
            [row["image"], *(int((row["study_id"], label) in drawn) for label in labels)]
            for row in csv.DictReader(rows)
        )
        write_csv(path, ["image", *labels], films)


if __name__ == "__main__":
    print(json.dumps(measure(*map(int, sys.argv[1:])), indent=2))
