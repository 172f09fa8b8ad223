"""A `cpu` run on Open-i at 10%, and then a new `tau`, beside the last release."""

import subprocess
from pathlib import Path

from benchmarks.processes import timed, timed_lines

RELEASE = "a60e0c1"
_ROOT = Path(__file__).parents[1]


def _seconds(folder: Path, commit: str, settings: list[str]) -> dict[str, float]:
    subprocess.run(["git", "clone", "--quiet", _ROOT, folder], check=True)
    subprocess.run(["git", "checkout", "--quiet", commit], cwd=folder, check=True)
    run = ["dvc", "exp", "run"]
    whole = timed(folder, *run, *(f"-S{one}" for one in settings))["seconds"]
    lines = iter(new_tau := timed_lines(folder, *run, "-Stau=0.8"))
    began = next(at for at, line in lines if line.startswith("Running stage 'student@1'"))
    ended = next(at for at, line in lines if line.startswith("Updating lock file"))
    total = new_tau[-1][0]
    return {"whole": whole, "new_tau": total, "new_tau_outside_student": total - (ended - began)}


def measure(openi: Path, pretrained: Path, scratch: Path) -> dict[str, dict[str, float]]:
    """It leaves this commit's finished workspace in `scratch`, under `current`."""
    settings = ["dataset=openi", f"data_root={openi}", "profile=cpu", "labeled_fraction=0.1"]
    then = _seconds(scratch / "released", RELEASE, settings)
    now = _seconds(scratch / "current", "HEAD", [*settings, f"start_from.pretrained={pretrained}"])
    return {
        f"{part}_seconds": {"radscribe": ours, RELEASE: then[part], "ratio": then[part] / ours}
        for part, ours in now.items()
    }
