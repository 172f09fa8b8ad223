import re

import pytest
import yaml

from radscribe import InputError
from radscribe.core import params
from stages.code_hashes import declared_stages, resolved_params
from tests.workspaces import ROOT, changed, default_params, run, start


@pytest.fixture
def load(tmp_path):
    def loaded(changes):
        (tmp_path / "params.yaml").write_text(yaml.safe_dump(changed(default_params(), changes)))
        return params.load(tmp_path / "params.yaml")

    return loaded


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"tau": "high"}, "tau: .*'high'"),
        ({"tau": float("nan")}, "tau: "),
        ({"tau": True}, "tau: "),
        ({"taus": 1}, "taus: there is no such param"),
        ({"labeled_fraction": 10}, "labeled_fraction: "),
        ({"max_rounds": 4}, "max_rounds: "),
        ({"profile": "fast"}, "profile: 'fast' is none of"),
        ({"profiles.cpu.scorer.image_size": 96}, "image_size would be ignored, because probe"),
        ({"@scorer.checkpoint": "local-dir:clip"}, "text_layers would be ignored"),
        ({"profiles.defaults.model.depth": 2}, "yaml: profiles.defaults.model.depth: [^;]*$"),
        ({"dataset": "openi", "pretrain_on": "phantom"}, "pretrain_on: phantoms are drawings"),
        ({"dataset": "table"}, "data_root must say"),
        ({"@model.heads": 7}, "profiles.quick.model: width 128 is not a multiple"),
        ({"compute.machines": 2}, "needs launcher and rendezvous"),
    ],
)
def test_a_mistake_is_named(load, changes, message):
    with pytest.raises(InputError, match=message):
        load(changes)


@pytest.mark.parametrize("key", ["generator", "@selection.filter"])
def test_survey_names_an_unknown_generator_or_filter(tmp_path, capsys, key):
    with pytest.raises(SystemExit):
        run(start(tmp_path, changed(default_params(), {key: "gpt"})), ["survey"])
    assert f"{key.lstrip('@')}: 'gpt' is none of" in capsys.readouterr().err


def test_survey_questions_a_tau_that_no_pair_can_reach(tmp_path, capsys):
    run(start(tmp_path, changed(default_params(), {"tau": 75})), ["survey"])
    assert "tau = 75.0 will probably keep no pair" in capsys.readouterr().err


def test_a_profile_fills_in_only_what_the_user_left_on_auto(load):
    assert load({}).generator == "guided"
    assert load({"profile": "paper_zhou"}).generator == "hierarchical"
    assert load({"profile": "paper_zhou", "generator": "guided"}).generator == "guided"
    assert (load({}).labeled_fraction, load({"dataset": "openi"}).labeled_fraction) == (0.1, 1)


def test_auto_pretrains_on_phantoms_only_for_phantoms(load):
    assert (load({}).pretrain_on, load({"dataset": "openi"}).pretrain_on) == (["phantom"], [])
    assert load({"dataset": "openi", "pretrain_on": "chestmnist"}).pretrain_on == ["chestmnist"]


def test_the_gpu_profile_asks_for_a_gpu_unless_the_user_asks_for_the_cpu(load):
    assert load({"profile": "gpu"}).compute.device == "cuda"
    assert load({"profile": "gpu", "compute.device": "cpu"}).compute.device == "cpu"


def test_an_inherited_value_outdates_only_the_stages_that_read_it(load, monkeypatch):
    monkeypatch.chdir(ROOT)
    before, after = load({}), load({"profiles.defaults.student.warm_start": False})
    outdated = [
        name
        for name, stage in declared_stages().items()
        if resolved_params(stage, before) != resolved_params(stage, after)
    ]
    assert outdated == ["student"]


def test_a_small_number_is_read_as_dvc_writes_it(load):
    assert load({"@teacher.learning_rate": "1e-05"}).active_profile.teacher.learning_rate == 1e-5


def test_every_param_is_documented():
    def keys(group):
        for key, value in group.items():
            yield from keys(value) if isinstance(value, dict) else [key]

    pages = "".join((ROOT / "docs" / page).read_text() for page in ("params.md", "data.md"))
    quoted = set(re.findall(r"\w+", " ".join(re.findall(r"`([^`\n]+)`", pages))))
    assert set(keys(default_params())) - quoted == set()
