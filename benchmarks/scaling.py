"""The real stages' time and peak memory, at the default phantom size and at ten times that."""

import json
import os
import shutil
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pyarrow as pa
import yaml

from benchmarks import cold_start
from radscribe.cli.workspace import create
from radscribe.core import artifacts, schemas

_SCALED = ("ingest", "generate 1", "score 1")
_IMAGES, _BEAMS = 377_000, 3
# A child starts with its parent's peak, so a small process stands between us and the command.
_PEAK = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


def _timed(folder: Path, *arguments: str) -> dict[str, float]:
    """`python -m`, from its start to its exit."""
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    start = time.perf_counter()
    done = subprocess.run(
        [sys.executable, "-c", _PEAK, sys.executable, "-m", *arguments],
        cwd=folder,
        env=os.environ | {"PATH": path},
        capture_output=True,
        text=True,
    )
    if done.returncode:
        raise RuntimeError(f"{' '.join(arguments)} failed: {done.stderr}")
    peak = int(done.stdout.split()[-1]) / 1024
    return {"seconds": round(time.perf_counter() - start, 1), "peak_mb": round(peak)}


def _stage(folder: Path, stage: str) -> dict[str, float]:
    return _timed(folder, *f"stages.{stage}".split())


def _many_pairs(folder: Path) -> None:
    """Round 1's pairs, repeated under new ids and with texts that mostly differ."""
    path = folder / artifacts.Round(1).scored
    pairs, rows = schemas.open_table(path).read(), np.arange(_IMAGES * _BEAMS)
    with schemas.writer(path, schemas.SCORED) as out:
        for part in np.array_split(rows, len(rows) // 6000):
            table = pairs.take(part % len(pairs))
            reports = zip(table["report"].to_pylist(), part % 500, strict=True)
            columns = {name: table[name] for name in table.column_names}
            columns["study_id"] = [f"s{row // _BEAMS}" for row in part]
            columns["report"] = [f"{report} {variant} mm." for report, variant in reports]
            out.write_table(pa.table(columns, schemas.SCORED))


def measure() -> dict[str, Any]:
    with TemporaryDirectory() as scratch:
        small, large = Path(scratch, "small"), Path(scratch, "large")
        create(small)
        whole, idle = _timed(small, "dvc", "repro"), _timed(small, "dvc", "repro")
        image = small / artifacts.PHANTOM / "images/s00000.png"
        cold = cold_start.measure(small / artifacts.BEST, image)
        create(large)
        shutil.copytree(small / "models", large / "models", copy_function=shutil.copyfile)
        shutil.copytree(small / "data/rounds", large / "data/rounds", copy_function=shutil.copyfile)
        params = yaml.safe_load((small / "params.yaml").read_bytes())
        studies = params["phantom"]["studies"]
        # Both sizes decode with the same teacher. The scorer only has to embed the pool.
        params["profiles"]["quick"]["scorer"]["training"] |= {"min_steps": 1, "max_steps": 1}
        stages: dict[str, dict[str, Any]] = {stage: {} for stage in _SCALED}
        for times in (1, 10):
            params["phantom"]["studies"] = studies * times
            (large / "params.yaml").write_text(yaml.safe_dump(params))
            before = ("phantom", "ingest", "split", "screen", "features", "probes", "scorer")
            for stage in (*before, *_SCALED[1:]):
                cost = _stage(large, stage)
                stages.get(stage, {})[f"{studies * times} studies"] = cost
        _many_pairs(large)
        _stage(large, "labels")
        threshold = _stage(large, "threshold 1") | {"pairs": _IMAGES * _BEAMS}
    return {
        "repro": whole,
        "repro_with_nothing_to_do": idle,
        "cold_start_seconds": cold,
        "stages": stages,
        "threshold": threshold,
    }


if __name__ == "__main__":
    print(json.dumps(measure(), indent=2))
