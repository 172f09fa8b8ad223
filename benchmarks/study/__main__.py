"""Runs arms of the study as DVC experiments, with a record of each, and publishes the records."""

import argparse
import shutil
import time
from pathlib import Path

from benchmarks.study import page, records, workspace
from benchmarks.study.arms import ALL_REPORTS, ARMS, settings
from radscribe.core import artifacts
from radscribe.core.errors import InputError, exit_on_input_error
from radscribe.core.files import atomic_directory
from radscribe.core.progress import say


def _arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser("python -m benchmarks.study", description=__doc__)
    add = parser.add_argument
    add("data_root", nargs="?", type=Path, help="Open-i; without it, nothing is run")
    add("--pretrain-on", action="append", default=[], help="labelled films: a path, or chestmnist")
    add("--pool", action="append", default=[], type=Path, help="for the arm external-pools")
    add("--arms", nargs="+", choices=ARMS, default=list(ARMS), metavar="ARM", help=", ".join(ARMS))
    add("--seeds", nargs="+", type=int, default=[0, 1, 2])
    add("--workspace", type=Path, default=Path("../study/1"), help="a clone, made if it is missing")
    add("--commit", help="move the workspace to this commit; a new one starts at HEAD")
    add("-S", dest="extra", action="append", default=[], metavar="NAME=VALUE", help="for every arm")
    add("--again", action="store_true", help="also repeat runs that have a record at this commit")
    add("--records", type=Path, default=Path("docs/results"), help="a folder, beside the page")
    add("--publish", action="store_true", help="write the page from the records")
    given = parser.parse_args()
    if not (given.data_root or given.publish):
        parser.error("give the data to run on, or --publish")
    return given


def _run(given: argparse.Namespace) -> None:
    folder = given.workspace.resolve()
    commit = workspace.prepare(folder, given.commit)
    # Workspaces in one folder share the model that read all reports, whose scorer REMOTE borrows.
    all_reports = folder.with_name(f"all-reports-{commit[:12]}")
    for place, arm in enumerate(given.arms):
        if "start_from.scorer" in ARMS[arm].changes and not (
            all_reports.is_dir() or ALL_REPORTS in given.arms[:place]
        ):
            raise InputError(f"the arm {arm} borrows a scorer: run the arm {ALL_REPORTS} first")
        if "pools" in ARMS[arm].changes and not given.pool:
            raise InputError(f"the arm {arm} needs --pool")
    sources = [
        one if one == "chestmnist" else str(Path(one).resolve()) for one in given.pretrain_on
    ]
    paths = {
        "data_root": str(given.data_root.resolve()),
        "pretrain_on": sources,
        "pools": [str(pool.resolve()) for pool in given.pool],
        "start_from.scorer": str(all_reports),
    }
    for seed in given.seeds:
        for arm in given.arms:
            if not given.again and records.exists(given.records, arm, seed, commit):
                continue
            say(f"The study's next run: {arm}, seed {seed}")
            clean, start = workspace.is_clean(folder), time.monotonic()
            workspace.run_experiment(folder, settings(arm, seed, paths, given.extra))
            seconds = round(time.monotonic() - start)
            if arm == ALL_REPORTS and not all_reports.exists():
                with atomic_directory(all_reports) as partial:
                    shutil.copytree(folder / artifacts.BEST, partial, dirs_exist_ok=True)
            run = {"arm": arm, "seed": seed, "commit": commit, "clean": clean, "seconds": seconds}
            records.write(given.records, run, given.extra, folder)


def main() -> None:
    given = _arguments()
    if given.data_root:
        _run(given)
    if given.publish:
        page.write(given.records.with_suffix(".md"), records.read_all(given.records))


with exit_on_input_error():
    main()
