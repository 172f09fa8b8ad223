from pathlib import Path

import pytest
import yaml

from radscribe import layout
from radscribe.params import ROUND_SLOTS
from tests.pipeline.imports import ROOT, imported_files

PIPELINE = yaml.safe_load((ROOT / "dvc.yaml").read_bytes())
STAGES = {name: stage.get("do", stage) for name, stage in PIPELINE["stages"].items()}


def readers_of(path):
    return {name for name, stage in STAGES.items() if str(path) in stage.get("deps", [])}


@pytest.mark.parametrize("name", [n for n, s in STAGES.items() if not s.get("always_changed")])
def test_a_stages_deps_cover_the_modules_that_it_imports(name):
    deps = [Path(dep) for dep in STAGES[name]["deps"]]
    imported = imported_files(f"stages.{name}")
    assert Path("pipeline/radscribe/layout.py") in imported
    assert [file for file in imported if not any(map(file.is_relative_to, deps))] == []


def test_only_the_audit_reads_the_hidden_reports():
    assert readers_of(layout.HIDDEN) == {"audit"}
    assert readers_of(layout.INGESTED_REPORTS) == {"split"}
    assert readers_of(layout.PHANTOM) == {"ingest"}


def test_only_the_last_stages_read_the_test_split():
    assert readers_of(layout.TEST) == {"predict", "evaluate", "review"}


def test_the_params_allow_as_many_rounds_as_there_are_slots():
    assert PIPELINE["vars"][0]["rounds"] == {str(n + 1): n for n in range(ROUND_SLOTS)}
