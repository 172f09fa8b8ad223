"""`make bench`: the speed of what users wait for, as ratios in one run, into reports/bench.json."""

import stages  # noqa: F401, I001  It sets the stages' environment, which must precede torch.

import argparse
import platform
import re
from contextlib import chdir
from pathlib import Path

import torch

from benchmarks import decoding, drafting, training
from radscribe.core import artifacts
from radscribe.core.files import write_json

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
    parser.add_argument("--workspace", type=Path, help="a finished run, to draft and train with")
    parser.add_argument("--images", type=Path, help="frontal films to draft; by default, phantoms")
    given, figures = parser.parse_args(), dict[str, object](machine=_machine())
    if workspace := given.workspace:
        images = given.images or workspace / "data/phantom/images"
        figures["drafts_per_second"] = drafting.measure(workspace / artifacts.BEST, images)
        with chdir(workspace):
            figures["steps_per_second"] = training.measure()
    write_json(OUTPUT, figures | decoding.measure())
    print(OUTPUT.read_text())


if __name__ == "__main__":
    main()
