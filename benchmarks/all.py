"""`make bench`: every speed and memory figure, into reports/bench.json."""

import stages  # noqa: F401, I001  It sets the stages' environment, which must precede torch.

import json
import platform
import re
from pathlib import Path

import torch

from benchmarks import decoding, labeler_speed, scaling, training

OUTPUT = Path("reports/bench.json")


def _machine() -> dict[str, object]:
    described = Path("/proc/cpuinfo").read_text() if platform.system() == "Linux" else ""
    named = re.search(r"model name\s*: (.*)", described)
    return {
        "processor": named[1] if named else platform.processor(),
        "threads": torch.get_num_threads(),
        "gpu": torch.cuda.get_device_name() if torch.cuda.is_available() else None,
    }


def main() -> None:
    figures = {"machine": _machine(), "labeler": labeler_speed.measure()}
    OUTPUT.parent.mkdir(exist_ok=True)
    for part in (decoding, training, scaling):
        figures |= part.measure()
        OUTPUT.write_text(json.dumps(figures, indent=2) + "\n")
    print(OUTPUT.read_text())


if __name__ == "__main__":
    main()
