"""What `dvc.yaml` declares, and whether that is all that a stage reads."""

import csv
import shutil
from pathlib import Path

import pytest
import yaml

from radscribe.core import artifacts, params
from stages.declared import declared_params, fingerprint
from tests.workspaces import ALL, ROOT, changed, contents, default_params, fork, run, table

PIPELINE = yaml.safe_load((ROOT / "dvc.yaml").read_bytes())
STAGES = {name: stage.get("do", stage) for name, stage in PIPELINE["stages"].items()}
RESULTS = {"predict_teacher", "predict", "evaluate", "review"}


def paths(stage, kind):
    """The `deps` or `outs` of a stage such as "student 1"."""
    name, _, number = stage.partition(" ")
    key, item = number, str(int(number or 0) - 1)
    listed = STAGES[name].get(kind, [])
    return [Path(one.replace("${key}", key).replace("${item}", item)) for one in listed]


def downstream_of(path):
    """The stages that DVC runs again when `path` changes."""
    outdated, changed_paths = set(), [path]
    for stage in ALL:
        pairs = ((dep, one) for dep in paths(stage, "deps") for one in changed_paths)
        if any(dep.is_relative_to(one) or one.is_relative_to(dep) for dep, one in pairs):
            outdated.add(stage.split()[0])
            changed_paths += paths(stage, "outs")
    return outdated


def held(path):
    return contents(path) if path.is_dir() else path.read_bytes()


@pytest.mark.parametrize("stage", [s for s in ALL[ALL.index("split") :] if s[-1] not in "23"])
def test_a_stage_makes_the_same_outs_from_its_declared_deps_alone(finished, tmp_path, stage):
    for path in [*paths(stage, "deps"), "params.yaml", "dvc.yaml", artifacts.CACHE]:
        (tmp_path / path).parent.mkdir(parents=True, exist_ok=True)
        copy = shutil.copytree if (finished / path).is_dir() else shutil.copy
        copy(finished / path, tmp_path / path)
    run(tmp_path, [stage])
    assert [p for p in paths(stage, "outs") if held(tmp_path / p) != held(finished / p)] == []


def test_hidden_and_test_reports_reach_no_stage_that_learns(finished, tmp_path, monkeypatch):
    secret = [artifacts.HIDDEN, artifacts.TEST]
    ids = {study["study_id"] for split in secret for study in table(finished, split)}
    folder = fork(finished, tmp_path / "w")
    sheet = folder / artifacts.PHANTOM / "studies.csv"
    with sheet.open(newline="", encoding="utf-8-sig") as file:
        rows = list(csv.DictReader(file))
    for row in rows:
        if row["study_id"] in ids:
            # The indication is written before the exam, so it is an input and no label.
            row["report"] = (
                row["report"].partition("FINDINGS:")[0] + "FINDINGS: Large zebra effusion."
            )
    with sheet.open("w", newline="") as file:
        csv.writer(file).writerows([rows[0], *(row.values() for row in rows)])
    monkeypatch.setattr("stages.ingest.write_dataset", lambda *_: None)
    run(folder, ["ingest", "split"])

    outs = paths("ingest", "outs") + paths("split", "outs")
    differing = {path for path in outs if held(folder / path) != held(finished / path)}
    assert differing == {artifacts.PHANTOM, artifacts.INGESTED_REPORTS, *secret}
    for path in (artifacts.PHANTOM, artifacts.INGESTED_REPORTS):
        assert {s for s in ALL if path in paths(s, "deps")} <= {"ingest", "split"}
    assert downstream_of(artifacts.HIDDEN) == {"review"}
    assert downstream_of(artifacts.TEST) <= RESULTS


def test_no_patient_is_on_two_sides(finished):
    patients = {split: set() for split in ("train", "pool", "validation", "test")}
    for study in table(finished, artifacts.STUDIES):
        patients[study["split"]].add(study["patient_id"])
    sides = [patients["train"] | patients["pool"], patients["validation"], patients["test"]]
    assert all(patients.values())
    assert sum(map(len, sides)) == len(set().union(*sides))


def readers_of_params(folder, before, changes):
    loaded = []
    for values in (before, before | changes):
        (folder / "params.yaml").write_text(yaml.safe_dump(changed(default_params(), values)))
        loaded.append(params.load(folder / "params.yaml"))
    return {
        name
        for name, stage in STAGES.items()
        if len({fingerprint(name, declared_params(stage, one)) for one in loaded}) > 1
    }


def test_pretraining_depends_on_no_site_seed_budget_or_tau(tmp_path):
    site = {"dataset": "table", "data_root": "here.csv", "pretrain_on": ["chestmnist"]}
    changes = {"data_root": "there.csv", "seed": 1, "labeled_fraction": 0.2, "tau": 0.8}
    changes |= {"method": "remote", "@teacher.members": []}
    outdated = readers_of_params(tmp_path, site, changes | {"source.columns.image": "film"})
    outdated |= downstream_of(artifacts.SURVEY) | downstream_of(artifacts.PHRASES)
    assert "split" in outdated
    assert outdated.isdisjoint({"pretraining_data", "pretrain"})
    assert downstream_of(artifacts.PRETRAINED) >= {"encoder", "scorer", "teacher", "student"}


@pytest.mark.parametrize(
    ("listing", "reader"),
    [
        (artifacts.PRETRAINING_SURVEY, {"pretraining_data"}),
        (artifacts.SURVEY, {"ingest", "split"}),
    ],
)
def test_a_fresh_copy_of_the_same_files_is_read_again_and_trains_nothing(listing, reader):
    """A listing changes with a file's times, and what is decoded from the file does not."""
    assert {stage for stage in ALL if listing in paths(stage, "deps")} == reader


@pytest.mark.parametrize("name", [n for n, s in STAGES.items() if not s.get("always_changed")])
def test_a_stage_has_one_dependency_for_its_code(name):
    code = [d for d in STAGES[name]["deps"] if d.startswith(("data/code", "stages", "pipeline"))]
    assert [dep for dep in code if "round-" not in dep] == [f"data/code/{name}"]


def stages_outdated_by(tmp_path, additions, changes=None):
    """Each addition is appended to a file of the library, which may be a new one."""
    for folder in ("stages", "pipeline"):
        shutil.copytree(ROOT / folder, tmp_path / folder, ignore=shutil.ignore_patterns("*.pyc"))
    for file, addition in additions.items():
        with (tmp_path / "pipeline/radscribe" / file).open("a") as edited:
            edited.write(addition)
    loaded = params.validated(changed(default_params(), changes or {}), Path())
    return {
        name
        for name, stage in STAGES.items()
        if len({fingerprint(name, declared_params(stage, loaded), r) for r in (tmp_path, ROOT)}) > 1
    }


def test_stray_files_and_parts_that_no_param_names_retrain_nothing(tmp_path):
    strays = ["../../stages/student.py~", "../../stages/notes.txt", "core/files.py.orig"]
    strays += ["text/labeler/vocabulary/cues.toml~", "text/labeler/vocabulary/#cues.toml#"]
    unused = ["selftraining/filters/best_candidate.py", "selftraining/methods/remote.py"]
    additions = dict.fromkeys(strays + unused, "x = 1\n")
    additions["core/parts.py"] = 'PARTS["members"]["mine"] = "radscribe.mine:Mine"\n'
    assert stages_outdated_by(tmp_path, additions) == set()


@pytest.mark.parametrize("statement", ["from . import mine", "from ..filters.mine import x"])
def test_a_module_that_is_imported_relatively_is_hashed(tmp_path, statement):
    hashes = set()
    for value in "12":
        additions = {"mine.py": f"x = {value}\n", "threshold.py": statement}
        additions = {f"selftraining/filters/{file}": text for file, text in additions.items()}
        stages_outdated_by(tmp_path / value, additions)
        given = declared_params(STAGES["threshold"], params.load(ROOT / "params.yaml"))
        hashes.add(fingerprint("threshold", given, tmp_path / value))
    assert len(hashes) == 2


def test_edits_to_the_page_to_comments_and_to_the_checks_of_params_retrain_nothing(tmp_path):
    additions = {
        "evaluation/review/templates/page.html": "<p>",
        "core/params/profile.py": "x = 1\n",
        "core/artifacts.py": '# A comment.\n"""A note."""\n',
    }
    assert stages_outdated_by(tmp_path, additions) == {"review"}


def test_an_edit_to_a_loss_retrains_what_uses_it(tmp_path):
    additions = {"models/generators/hierarchical/losses.py": "x = 1\n"}
    outdated = stages_outdated_by(tmp_path, additions, {"generator": "hierarchical"})
    assert {"teacher", "student"} <= outdated
    assert outdated.isdisjoint({"pretrain", "ingest", "labels", "scorer"})


def test_the_params_allow_as_many_rounds_as_there_are_slots():
    assert PIPELINE["vars"][0]["rounds"] == {str(n + 1): n for n in range(params.ROUND_SLOTS)}


def test_a_closed_round_says_that_it_was_skipped_and_leaves_no_model(finished, tmp_path, capsys):
    folder = run(fork(finished, tmp_path / "w"), [stage for stage in ALL if stage.endswith("2")])
    said = capsys.readouterr().err.splitlines()
    assert [line.startswith("Skipped: round 2 does not run.") for line in said] == [True] * 4
    assert [*contents(folder / artifacts.Round(2).model)] == ["skipped.json"]
