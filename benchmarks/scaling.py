"""Every stage's time and peak memory, on phantoms at two sizes ten times apart.

Networks are small and train for a few steps, since a schedule's steps are a param. What is left
is the work that grows with the studies.
"""

import json
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import yaml

from benchmarks.processes import timed
from radscribe.cli.workspace import create
from radscribe.core.params.profile import merged

_STEPS = {"min_steps": 4, "max_steps": 4}
_PROBE = {"backbone": "resnet18.tv_in1k", "image_size": 32, "stride": 4}
_SMALL = {
    "images": {"size": 64},
    "pretrain": {"training": _STEPS},
    "encoder": {"image_size": 32, "training": _STEPS},
    "features": {"probes": {"small": _PROBE}},
    "scorer": {"image_size": 32, "training": _STEPS},
    "teacher": _STEPS,
    "student": _STEPS,
}


def measure(studies: int = 2000) -> dict[str, dict[int, dict[str, float]]]:
    figures: dict[str, dict[int, dict[str, float]]] = {}
    for size in (studies, 10 * studies):
        with TemporaryDirectory() as scratch:
            create(folder := Path(scratch))
            changes = {"phantom": {"studies": size}, "labeled_fraction": 0.6, "tau": 0}
            changes["profiles"] = {"quick": _SMALL}
            chosen = merged(yaml.safe_load((folder / "params.yaml").read_bytes()), changes)
            (folder / "params.yaml").write_text(yaml.safe_dump(chosen))
            for name, stage in yaml.safe_load((folder / "dvc.yaml").read_bytes())["stages"].items():
                if name == "choose":
                    _close_later_rounds(folder)
                command = [f"stages.{name}", *["1"] * ("foreach" in stage)]
                figures.setdefault(name, {})[size] = timed(folder, *command)
    return figures


def _close_later_rounds(folder: Path) -> None:
    for number in ("2", "3"):
        for name in ("gate", "generate", "score", "threshold", "student"):
            timed(folder, f"stages.{name}", number)


if __name__ == "__main__":
    print(json.dumps(measure(*map(int, sys.argv[1:])), indent=2))
