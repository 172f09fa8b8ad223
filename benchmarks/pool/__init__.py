"""From pool images to scored pairs, beside the first release.

The release trains its `cpu` profile on a tenth of the reports, once. Both versions then take that
model and its scorer through the whole pool, from pixels to Parquet. Neither makes the noised
copies that the release also caches. Imports are not timed. Quantising is. Its
graphs are exported once for a workspace, so the first pass, which does that, is listed apart.
"""

import json
import os
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import yaml

from radscribe.core import artifacts

RELEASE = "0c9ee61"
GFLOP = 3.63 + 1.18
"""Of one image, in the release's two ResNet-18s at 224 and 128 pixels. Text is not counted."""
_ROOT = Path(__file__).parents[2]
_TRAINING = (
    "survey",
    "phantom",
    "ingest",
    "split",
    "labels",
    "embed",
    "encoder",
    "features",
    "scorer",
    "teacher",
)


def _trained_release(openi: Path | None) -> Path:
    folder = _ROOT / artifacts.CACHE / f"release-{'openi' if openi else 'phantom'}"
    if (folder / artifacts.Round(0).validation).exists():
        return folder
    folder.mkdir(parents=True, exist_ok=True)
    archive = subprocess.check_output(["git", "archive", RELEASE], cwd=_ROOT)
    subprocess.run(["tar", "-x"], input=archive, cwd=folder, check=True)
    params = yaml.safe_load((folder / "params.yaml").read_bytes())
    params |= {"profile": "cpu", "labeled_fraction": 0.1, "phantom": {"studies": 3600}}
    params |= {"dataset": "openi", "data_root": str(openi.resolve())} if openi else {}
    (folder / "params.yaml").write_text(yaml.safe_dump(params))
    for stage in _TRAINING:
        _python(["-m", f"stages.{stage}"], folder, folder)
    return folder


def _python(arguments: list[str], workspace: Path, code: Path) -> str:
    environment = os.environ | {"PYTHONPATH": str(code / "pipeline")}
    return subprocess.check_output(
        [sys.executable, *arguments], cwd=workspace, env=environment, text=True
    )


def measure(openi: Path | None = None) -> dict[str, Any]:
    workspace, rates, details = _trained_release(openi), {}, {}
    passes = {
        RELEASE: ("released", workspace),
        "first_pass": ("current", _ROOT),
        "radscribe": ("current", _ROOT),
    }
    with TemporaryDirectory() as cache:
        for name, (script, code) in passes.items():
            with TemporaryDirectory() as scratch:
                path = Path(__file__).with_name(f"{script}.py")
                details[name] = json.loads(_python([str(path), scratch, cache], workspace, code))
            rates[name] = round(details[name]["studies"] / details[name]["seconds"], 1)
    details["data"] = "openi" if openi else "synthetic phantoms"
    return {"pool_images_per_second": rates, "pool_details": details}
