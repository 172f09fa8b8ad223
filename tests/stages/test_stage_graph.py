import shutil

import pytest
import yaml

from radscribe.core import artifacts
from radscribe.core.params import ROUND_SLOTS
from stages.code_hashes import code_hash
from tests.workspaces import ROOT

PIPELINE = yaml.safe_load((ROOT / "dvc.yaml").read_bytes())
STAGES = {name: stage.get("do", stage) for name, stage in PIPELINE["stages"].items()}


def readers_of(path):
    return {
        name
        for name, stage in STAGES.items()
        if any(map(path.is_relative_to, stage.get("deps", [])))
    }


@pytest.mark.parametrize("name", [n for n, s in STAGES.items() if not s.get("always_changed")])
def test_a_stage_has_one_dependency_for_its_code(name):
    code = [d for d in STAGES[name]["deps"] if d.startswith(("data/code", "stages", "pipeline"))]
    assert code == [f"data/code/{name}"]


def stages_outdated_by(tmp_path, file, addition):
    for folder in ("stages", "pipeline"):
        shutil.copytree(ROOT / folder, tmp_path / folder, ignore=shutil.ignore_patterns("*.pyc"))
    edited = tmp_path / "pipeline/radscribe" / file
    edited.write_text(edited.read_text() + addition)
    return {name for name in STAGES if code_hash(name, tmp_path) != code_hash(name, ROOT)}


@pytest.mark.parametrize("file", ["page.py", "templates/page.html"])
def test_an_edit_to_the_review_page_retrains_nothing(tmp_path, file):
    assert stages_outdated_by(tmp_path, f"evaluation/review/{file}", "x = 1\n") == {"review"}


def test_an_edit_to_a_loss_retrains_what_uses_it(tmp_path):
    outdated = stages_outdated_by(tmp_path, "models/generators/hierarchical/losses.py", "x = 1\n")
    assert {"teacher", "student"} <= outdated
    assert outdated.isdisjoint({"ingest", "labels", "encoder", "scorer"})


def test_an_edit_to_the_validation_of_params_reruns_nothing(tmp_path):
    assert stages_outdated_by(tmp_path, "core/params/profile.py", "x = 1\n") == set()


def test_a_comment_or_a_docstring_reruns_nothing(tmp_path):
    assert (
        stages_outdated_by(tmp_path, "core/artifacts.py", '# A comment.\n"""A note."""\n') == set()
    )


def test_only_the_audit_reads_the_hidden_reports():
    assert readers_of(artifacts.HIDDEN) == {"audit"}
    assert readers_of(artifacts.INGESTED_REPORTS) == {"split"}
    assert readers_of(artifacts.PHANTOM) == {"ingest"}


def test_only_the_last_stages_read_the_test_split():
    assert readers_of(artifacts.TEST) == {"predict", "evaluate", "review"}


def test_the_params_allow_as_many_rounds_as_there_are_slots():
    assert PIPELINE["vars"][0]["rounds"] == {str(n + 1): n for n in range(ROUND_SLOTS)}
