"""`make bench`: the speed of what users wait for, as ratios in one run, into reports/bench.json."""

import stages  # noqa: F401, I001  It sets the stages' environment, which must precede torch.

import argparse
import json
import platform
import re
from contextlib import chdir
from pathlib import Path
from tempfile import TemporaryDirectory

import torch

from benchmarks import decoding, drafting, scaling, training, whole_run
from radscribe.core import artifacts

OUTPUT = Path("reports/bench.json").resolve()


def _machine() -> dict[str, object]:
    described = Path("/proc/cpuinfo").read_text() if platform.system() == "Linux" else ""
    named = re.search(r"model name\s*: (.*)", described)
    return {
        "processor": named[1] if named else platform.processor(),
        "threads": torch.get_num_threads(),
        "gpu": torch.cuda.get_device_name() if torch.cuda.is_available() else None,
    }


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.all", description=__doc__)
    add = parser.add_argument
    add("--openi", type=Path, help="Open-i, for whole runs")
    add("--images", type=Path, help="a folder of frontal films to draft; without it, phantoms")
    add("--pretrained", type=Path, help="a pretrained folder of the cpu profile, for whole runs")
    add("--workspace", type=Path, help="a finished run to use in place of the whole runs")
    add("--speed-only", action="store_true", help="leave out the stages' scaling")
    given, figures = parser.parse_args(), dict[str, object](machine=_machine())

    def record(**more: object) -> None:
        figures.update(more)
        OUTPUT.parent.mkdir(exist_ok=True)
        OUTPUT.write_text(json.dumps(figures, indent=2) + "\n")

    if (given.openi or given.pretrained) and not (
        given.openi and given.pretrained and given.images
    ):
        parser.error("whole runs need --openi, --pretrained and --images together")
    with TemporaryDirectory() as scratch:
        workspace = given.workspace
        if given.openi and given.pretrained and not workspace:
            paths = given.openi.resolve(), given.pretrained.resolve(), Path(scratch)
            record(**whole_run.measure(*paths))
            workspace = Path(scratch, "current")
        if workspace:
            images = given.images or workspace / "data/phantom/images"
            record(drafts_per_second=drafting.measure(workspace / artifacts.BEST, images))
            with chdir(workspace):
                record(student_steps_per_second=training.measure())
    record(**decoding.measure())
    if not given.speed_only:
        record(scaling=scaling.measure())
    print(OUTPUT.read_text())


if __name__ == "__main__":
    main()
