"""Runs what the study still lacks as DVC experiments, and rewrites its page after each one."""

import argparse
import json
import os
import subprocess
import sys
from pathlib import Path
from typing import Any

from benchmarks.study import page, plan, records
from radscribe.core.errors import InputError, exit_on_input_error
from radscribe.core.progress import say

_PARAMS = Path("params.yaml")


def _arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser("python -m benchmarks.study", description=__doc__)
    add = parser.add_argument
    add("data_root", nargs="?", type=Path, help="without it, only the page is rewritten")
    add("--dataset", default="openi")
    add("--profile", default="cpu")
    add("--pool", action="append", default=[], type=Path, help="an external pool")
    add("--only", action="append", metavar="RUN", help="do this run, even if it has been done")
    add("-S", dest="settings", action="append", default=[], metavar="NAME=VALUE")
    add("--output", type=Path, default=Path("docs/results"), help="a folder; the page is beside it")
    return parser.parse_args()


def _experiment(run: plan.Run, given: argparse.Namespace) -> dict[str, Any]:
    root = str(given.data_root.resolve())
    changes = {"dataset": given.dataset, "data_root": root, "profile": given.profile} | run.changes
    settings = [*given.settings, *(f"{key}={json.dumps(value)}" for key, value in changes.items())]
    command = [sys.executable, "-m", "dvc", "exp", "run"]
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    # DVC leaves each run's values in params.yaml, where the next run would inherit them.
    original = _PARAMS.read_bytes()
    try:
        flags = [f"--set-param={setting}" for setting in settings]
        if subprocess.call([*command, *flags], env=os.environ | {"PATH": path}):
            raise InputError(f"the run {run.name!r} failed. The same command goes on from there")
        return records.record(run)
    finally:
        _PARAMS.write_bytes(original)


def main() -> None:
    given = _arguments()
    stored = given.output / "runs.json"
    setting = {"dataset": given.dataset, "profile": given.profile}
    study: dict[str, Any] = {"format_version": 2, "setting": setting, "runs": {}}
    if stored.exists():
        study = json.loads(stored.read_bytes())
    if given.data_root and study["setting"] != setting:
        raise InputError(f"{stored} is of {study['setting']}: name another --output")
    done, pools = study["runs"], [str(pool.resolve()) for pool in given.pool]

    def planned(pools: list[str]) -> dict[str, plan.Run]:
        return {run.name: run for run in plan.runs(given.profile, pools)}

    def do(name: str) -> None:
        against = planned(pools)[name].against
        if against and not (against in done and records.drafts_path(against).exists()):
            do(against)
        say(f"The study's next run: {name}")
        done[name] = _experiment(planned(pools)[name], given)
        publish()

    def publish() -> None:
        given.output.mkdir(parents=True, exist_ok=True)
        partial = stored.with_suffix(".partial")
        partial.write_text(json.dumps(study, indent=1) + "\n")
        partial.replace(stored)
        page.write(given.output, study, planned(["any"]))

    if unknown := set(given.only or ()) - planned(pools).keys():
        raise InputError(f"--only {', '.join(unknown)}: the runs are {'; '.join(planned(pools))}")
    if given.data_root:
        # A killed run leaves its values behind.
        if subprocess.call(["git", "diff", "--quiet", "HEAD", "--", _PARAMS]):
            raise InputError("params.yaml has changes: commit them, or `git checkout params.yaml`")
        for name in given.only or [name for name in planned(pools) if name not in done]:
            do(name)
    publish()


with exit_on_input_error():
    main()
