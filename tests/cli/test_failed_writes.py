"""A limit on file size stands in for a full disk."""

import resource
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from radscribe.cli.check import check
from radscribe.cli.export import export
from radscribe.cli.init import init
from radscribe.cli.label import label
from radscribe.cli.sql import sql
from radscribe.core import artifacts, schemas
from radscribe.core.errors import OutputError


@pytest.fixture(autouse=True)
def empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def contents():
    return {path: path.is_file() and path.read_bytes() for path in Path().rglob("*")}


@contextmanager
def fails_and_changes_nothing(name, limit=1000):
    before, limits = contents(), resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limits[1]))
    try:
        with pytest.raises(OutputError, match=f"^cannot write {name}: File too large$"):
            yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert contents() == before


@pytest.mark.parametrize(("reports", "failing"), [(200, "labels.csv"), (1, "mentions.parquet")])
def test_label_keeps_both_earlier_outputs(reports, failing):
    Path("reports.csv").write_text("Mild edema.\n")
    label(Path("reports.csv"), Path("labels.csv"), mentions=Path("mentions.parquet"))
    Path("reports.csv").write_text("Small effusion.\n" * reports)
    with fails_and_changes_nothing(failing):
        label(Path("reports.csv"), Path("labels.csv"), mentions=Path("mentions.parquet"))


def test_export_keeps_the_earlier_pair_of_files():
    for name, report in {"a": "Clear.", "b": "Edema.", "long": "Edema. " * 500}.items():
        Path(f"{name}.csv").write_text(f"study_id,report\n1,{report}\n")
    export(Path("a.csv"), Path("b.csv"), Path("out"))
    with fails_and_changes_nothing("out/references.csv"):
        export(Path("b.csv"), Path("long.csv"), Path("out"))


def test_sql_keeps_the_earlier_file():
    schemas.write(artifacts.STUDIES, [], schemas.STUDIES)
    sql("FROM range(1)", csv=Path("rows.csv"))
    with fails_and_changes_nothing("rows.csv"):
        sql("FROM range(10000)", csv=Path("rows.csv"))


def test_check_keeps_its_earlier_outputs():
    Path("f").mkdir()
    Image.fromarray(np.random.default_rng(0).integers(0, 255, (64, 64), np.uint8)).save("f/a.png")
    check(Path("f"))
    with fails_and_changes_nothing(r"reports/check/.*/images\.npy", limit=10_000):
        check(Path("f"))


@pytest.mark.parametrize("folder", ["new/study", "own"])
def test_init_leaves_nothing_and_keeps_the_users_files(folder):
    Path("own/pipeline").mkdir(parents=True)
    Path("own/pipeline/notes.txt").write_text("mine")
    with fails_and_changes_nothing(f"{folder}/.*"):
        init(Path(folder))
    init(Path(folder))
    assert Path(folder, "pipeline/radscribe/__init__.py").is_file()
