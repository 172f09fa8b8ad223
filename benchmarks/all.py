"""`make bench`: every speed and memory figure, into reports/bench.json."""

import stages  # noqa: F401, I001  It sets the stages' environment, which must precede torch.

import argparse
import json
import platform
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch

from benchmarks import backbone, decoding, labeler_speed, pool, scaling, training

OUTPUT = Path("reports/bench.json")


def _machine() -> dict[str, object]:
    described = Path("/proc/cpuinfo").read_text() if platform.system() == "Linux" else ""
    named = re.search(r"model name\s*: (.*)", described)
    return {
        "processor": named[1] if named else platform.processor(),
        "threads": torch.get_num_threads(),
        "gpu": torch.cuda.get_device_name() if torch.cuda.is_available() else None,
    }


def _shares_of_limit(figures: dict[str, Any]) -> dict[str, float]:
    """radscribe's operations a second, over those of the fastest large matrix product."""
    work = {
        "reports_per_second": (decoding.GFLOP, "arithmetic_limit"),
        "reports_per_second_avx2": (decoding.GFLOP, "arithmetic_limit_avx2"),
        "images_per_second": (figures["backbone_gflop"], "arithmetic_limit"),
        "pool_images_per_second": (pool.GFLOP, "arithmetic_limit"),
    }
    return {
        row: round(figures[row]["radscribe"] * gflop / max(figures[limit].values()), 2)
        for row, (gflop, limit) in work.items()
    }


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.all", description=__doc__)
    parser.add_argument("--openi", type=Path, help="without it, the pool is of phantoms")
    parser.add_argument("--speed-only", action="store_true", help="leave out the stages' scaling")
    given, figures = parser.parse_args(), dict[str, Any](machine=_machine())
    parts: list[Callable[[], dict[str, Any]]] = [
        decoding.measure,
        decoding.measure_avx2,
        backbone.measure,
        lambda: pool.measure(given.openi),
        lambda: {"share_of_arithmetic_limit": _shares_of_limit(figures)},
        lambda: {"labeler": labeler_speed.measure()},
    ]
    OUTPUT.parent.mkdir(exist_ok=True)
    for measure in parts if given.speed_only else [*parts, training.measure, scaling.measure]:
        figures |= measure()
        OUTPUT.write_text(json.dumps(figures, indent=2) + "\n")
    print(OUTPUT.read_text())


if __name__ == "__main__":
    main()
