"""A `cpu` run on Open-i at 10%, and then a new `tau`, beside the last release."""

import subprocess
from pathlib import Path

from benchmarks.processes import timed

RELEASE = "a60e0c1"
_ROOT = Path(__file__).parents[1]


def _seconds(folder: Path, commit: str, settings: list[str]) -> dict[str, float]:
    subprocess.run(["git", "clone", "--quiet", _ROOT, folder], check=True)
    subprocess.run(["git", "checkout", "--quiet", commit], cwd=folder, check=True)
    run = ["dvc", "exp", "run"]
    whole = timed(folder, *run, *(f"-S{one}" for one in settings))["seconds"]
    # Only the student's stage is run, and then the rest, so that its time can be left out.
    before = timed(folder, *run, "-Stau=0.8", "threshold@1")["seconds"]
    timed(folder, "dvc", "repro", "--single-item", "student@1")
    return {"whole": whole, "new_tau": before + timed(folder, *run)["seconds"]}


def measure(openi: Path, pretrained: Path, scratch: Path) -> dict[str, dict[str, float]]:
    """It leaves this commit's finished workspace in `scratch`, under `current`."""
    settings = ["dataset=openi", f"data_root={openi}", "profile=cpu", "labeled_fraction=0.1"]
    then = _seconds(scratch / "released", RELEASE, settings)
    now = _seconds(scratch / "current", "HEAD", [*settings, f"start_from.pretrained={pretrained}"])
    return {
        f"{part}_seconds": {"radscribe": ours, RELEASE: then[part], "ratio": then[part] / ours}
        for part, ours in now.items()
    }
