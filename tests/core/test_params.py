import re

import pytest
import yaml

from radscribe import InputError
from radscribe.core import params
from stages.declared import declared_params, declared_stages, fingerprint
from tests.workspaces import ROOT, changed, default_params, run, start, tiny_params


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
        ({"@scorer.checkpoint": "local-dir:clip"}, "checkpoint and probe each give"),
        ({"@scorer": {"checkpoint": "x/y", "probe": None}}, "text_layers would be ignored"),
        ({"profiles.defaults.model.depth": 2}, "yaml: profiles.defaults.model.depth: [^;]*$"),
        ({"dataset": "openi", "pretrain_on": "phantom"}, "pretrain_on: phantoms are drawings"),
        ({"dataset": "table"}, "data_root must say"),
        ({"@model.heads": 7}, "profiles.quick.model: width 128 is not a multiple"),
        ({"method": "fixmatch"}, "method: 'fixmatch' is none of distill, remote"),
        ({"generator": "gpt"}, "generator: 'gpt' is none of"),
        ({"@selection.filter": "gpt"}, "selection.filter: 'gpt' is none of"),
        ({"@teacher.members": ["oracle"]}, "teacher.members: 'oracle' is none of"),
        ({"filters.quantile.share": 1}, "filters: 'quantile' is none of"),
        ({"compute.machines": 2}, "needs launcher and rendezvous"),
    ],
)
def test_a_mistake_is_named(load, changes, message):
    with pytest.raises(InputError, match=message):
        load(changes)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"methods.distill.loss_weight": -1}, "methods.distill.loss_weight: Input should be"),
        ({"members.probes.shares": 1}, "members.probes.shares: there is no such param"),
        ({"@encoder.backbone": "resnet81"}, "encoder.backbone: timm has no pretrained model"),
        ({"@encoder.peers": ["resnet81"]}, "encoder.peers: timm has no"),
        ({"@features.probes.tiny.backbone": "/no/folder"}, "features.probes.tiny.backbone: "),
        ({"profiles.defaults.scorer.backbone": "resnet81"}, "scorer.backbone: timm has no"),
    ],
)
def test_survey_stops_at_a_mistake_that_only_a_part_can_see(
    tmp_path, capsys, tiny_weights, changes, message
):
    with pytest.raises(SystemExit):
        run(start(tmp_path, changed(tiny_params(tiny_weights), changes)), ["survey"])
    assert message in capsys.readouterr().err


def test_survey_questions_values_that_can_have_no_use(tmp_path, capsys, tiny_weights):
    changes = {"tau": 75, "use.mmsa": False}
    run(start(tmp_path, changed(tiny_params(tiny_weights), changes)), ["survey"])
    said = capsys.readouterr().err
    assert "tau = 75.0 will probably keep no pair" in said
    assert "use.mmsa changes nothing in the guided generator" in said


@pytest.mark.parametrize("method", ["distill", "remote"])
def test_a_method_is_the_same_in_every_profile_for_a_machine(load, method):
    def rules(name):
        loaded = load({"method": method, "profile": name})
        profile, teacher = loaded.active_profile, loaded.active_profile.teacher
        members = teacher.members, teacher.inputs, len(profile.probes), profile.encoder.peers
        training = bool(teacher.backbone_learning_rate), profile.student.warm_start
        return loaded.generator, profile.scorer.kind, profile.decoding.consensus, members, training

    assert rules("quick") == rules("cpu") == rules("gpu")
    expected = (
        ("guided", "probe", True) if method == "distill" else ("transformer", "medclip", False)
    )
    assert rules("cpu")[:3] == expected


def test_a_papers_profile_brings_its_method_unless_the_user_names_one(load):
    assert (load({}).method, load({"profile": "paper_remote"}).method) == ("distill", "remote")
    assert load({"profile": "paper_remote", "method": "distill"}).generator == "guided"
    assert load({"method": "remote", "@scorer.w": 2}).active_profile.scorer.w == 2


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


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ({"profiles.defaults.student.warm_start": False}, ["student"]),
        ({"@student.recombined": 1}, ["teacher", "student"]),
        ({"@decoding.batch_size": 7, "compute.device": "cpu"}, []),
        ({"max_rounds": 3}, []),
    ],
)
def test_a_value_outdates_only_the_stages_that_it_can_change(load, monkeypatch, changes, expected):
    monkeypatch.chdir(ROOT)
    both = load({}), load(changes)
    outdated = [
        name
        for name, stage in declared_stages().items()
        if len({fingerprint(name, declared_params(stage, one)) for one in both}) > 1
    ]
    assert outdated == expected


def test_a_stage_cannot_read_a_param_that_it_does_not_declare(load, monkeypatch):
    monkeypatch.chdir(ROOT)
    given = declared_params(declared_stages()["teacher"], load({}))
    assert given.active_profile.student.recombined == 0
    for read in (lambda: given.tau, lambda: given.active_profile.student.weight_decay):
        with pytest.raises(AttributeError):
            read()


def test_a_small_number_is_read_as_dvc_writes_it(load):
    assert load({"@teacher.learning_rate": "1e-05"}).active_profile.teacher.learning_rate == 1e-5


def test_every_param_is_documented():
    def keys(group):
        for key, value in group.items():
            yield from keys(value) if isinstance(value, dict) else [key]

    pages = "".join((ROOT / "docs" / page).read_text() for page in ("params.md", "data.md"))
    quoted = set(re.findall(r"\w+", " ".join(re.findall(r"`([^`\n]+)`", pages))))
    assert set(keys(default_params())) - quoted == set()
