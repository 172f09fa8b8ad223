"""Training steps and pair scoring at the sizes of the `cpu` profile, on phantoms."""

import json
import sys
import time
from contextlib import chdir
from importlib import import_module
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import Any
from unittest import mock

import yaml

from radscribe.cli.workspace import create
from radscribe.core import artifacts, params, schemas
from radscribe.models.scorer.medclip import MedClip
from radscribe.training import device, loop

_STEPS = {"min_steps": 12, "max_steps": 12, "checks": 1}
_STAGES = (
    "phantom",
    "ingest",
    "split",
    "screen",
    "labels",
    "embed",
    "encoder",
    "features",
    "probes",
    "scorer",
    "teacher",
)


def _studies_per_second(stage: str) -> float | None:
    """Run a stage here, and time the training steps that it takes."""
    step, rates = loop._step, []

    def timed(model: Any, batch: loop.Batch, *rest: Any) -> None:
        start = time.perf_counter()
        step(model, batch, *rest)
        rates.append(
            len(batch.get("present", batch.get("tower_scores", ()))) / (time.perf_counter() - start)
        )

    with mock.patch.object(loop, "_step", timed), mock.patch.object(sys, "argv", [stage]):
        import_module(f"stages.{stage}").main()
    return round(median(rates), 1) if rates else None


def _texts_per_second() -> float:
    runtime = device.start(params.load().compute)
    scorer = MedClip.load(artifacts.SCORER).to(runtime.device)
    reports = sorted({study["report"] for study in schemas.read(artifacts.TRAIN)})
    start = time.perf_counter()
    with runtime.autocast():
        scorer.encode_reports(reports).cpu()
    return round(len(reports) / (time.perf_counter() - start))


def measure() -> dict[str, Any]:
    with TemporaryDirectory() as scratch, chdir(scratch):
        create(Path())
        chosen = yaml.safe_load(Path("params.yaml").read_bytes())
        chosen |= {"profile": "cpu", "labeled_fraction": 1, "phantom": {"studies": 400}}
        cpu = chosen["profiles"]["cpu"]
        for schedule in (cpu["encoder"]["training"], cpu["scorer"]["training"], cpu["teacher"]):
            schedule |= _STEPS
        Path("params.yaml").write_text(yaml.safe_dump(chosen))
        rates = {stage: rate for stage in _STAGES if (rate := _studies_per_second(stage))}
        return {"trained_studies_per_second": rates, "scored_texts_per_second": _texts_per_second()}


if __name__ == "__main__":
    print(json.dumps(measure(), indent=2))
