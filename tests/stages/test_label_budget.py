"""What may and may not reach a model."""

import csv
import json
import random
import re
import shutil

import pytest

from radscribe.core import artifacts
from tests.workspaces import ALL, DATA, ROUNDS, TEACHER, contents, fork, run, table

LEARNING = [*DATA[2:], *TEACHER, "scorer", *ROUNDS]


def rewrite_reports(workspace, change):
    path = workspace / artifacts.PHANTOM / "studies.csv"
    with path.open(newline="") as file:
        rows = [row | {"report": change(row)} for row in csv.DictReader(file)]
    with path.open("w", newline="") as file:
        out = csv.DictWriter(file, rows[0])
        out.writeheader()
        out.writerows(rows)


def learned_after_scrambling(finished, folder, splits):
    ids = {study["study_id"] for split in splits for study in table(finished, split)}
    words, rng = ["zebra", "effusion", "left", "large", "quartz", "edema"], random.Random(0)

    def scramble(row):
        # The indication is written before the exam, so it is an input and no label.
        indication = row["report"].partition("FINDINGS:")[0]
        noise = f"{indication}FINDINGS: " + " ".join(rng.choices(words, k=9))
        return noise if row["study_id"] in ids else row["report"]

    rewrite_reports(fork(finished, folder), scramble)
    run(folder, LEARNING)
    assert all(table(folder, split) != table(finished, split) for split in splits)
    return contents(folder / "models")


def test_scrambling_the_hidden_and_test_reports_changes_no_model(finished, tmp_path):
    models = learned_after_scrambling(finished, tmp_path / "w", [artifacts.HIDDEN, artifacts.TEST])
    assert models == contents(finished / "models")


def test_scrambling_the_training_reports_changes_every_model(finished, tmp_path):
    models = learned_after_scrambling(finished, tmp_path / "w", [artifacts.TRAIN])
    before = contents(finished / "models")
    weights = [
        name
        for name in before
        if name.endswith("safetensors") and not name.startswith(("best", "input_check"))
    ]
    assert len(weights) == 6
    assert all(models[name] != before[name] for name in weights)


def test_no_patient_is_on_two_sides(finished):
    patients = {split: set() for split in ("train", "pool", "validation", "test")}
    for study in table(finished, artifacts.STUDIES):
        patients[study["split"]].add(study["patient_id"])
    sides = [patients["train"] | patients["pool"], patients["validation"], patients["test"]]
    assert all(patients.values())
    assert sum(map(len, sides)) == len(set().union(*sides))


@pytest.fixture(scope="module")
def hospital(finished, tmp_path_factory):
    """A run on a user's table of signed reports, with a disease that the user added."""
    folder = fork(finished, tmp_path_factory.mktemp("hospital") / "w")

    def sign(row):
        findings = "FINDINGS: Findings of covid. " if int(row["age"]) % 2 else "FINDINGS: "
        findings += (
            f"Small effusion in {row['patient_id']}, as Ifeoma Brandvold saw on 14/07/2019. "
            "Thaddeus Okonkwo has cardiomegaly, record 7731942, telephone 555-0142. "
        )
        row["report"] = row["report"].replace("INDICATION: ", "INDICATION: Sent by Wojciech. ")
        return (
            f"Patient: Quenby Zorblatt\n{row['report'].replace('FINDINGS: ', findings)}".replace(
                "\nIMPRESSION", " Discussed with Dr. Vantongeren at 9 am.\nIMPRESSION"
            )
            + "\nElectronically signed by Ottoline Krasznahorkai, MD"
        )

    rewrite_reports(folder, sign)
    export = shutil.move(folder / artifacts.PHANTOM, folder.parent / "export")
    (folder / "phrases/mention").mkdir()
    (folder / "phrases/mention/COVID-19.txt").write_text("covid\n")
    changes = {"dataset": "table", "data_root": f"{export}/studies.csv", "max_rounds": 0}
    return run(fork(folder, folder.parent / "run", changes), ALL)


def test_identifiers_anywhere_in_a_report_leave_no_trace_in_a_model(hospital):
    stored = b"".join(contents(hospital / "models").values()).lower()
    assert b'"covid"' in stored
    texts = b"".join(v for k, v in contents(hospital / "models").items() if "tensors" not in k)
    assert not re.search(rb"p0\d{4}|14/07|7731942|555-0142", texts)
    for name in (b"ifeoma", b"brandvold", b"thaddeus", b"okonkwo", b"wojciech"):
        assert name not in stored
    for name in (b"quenby", b"zorblatt", b"vantongeren", b"ottoline", b"krasznahorkai"):
        assert name not in stored


def test_a_users_disease_is_trained_scored_and_delivered(hospital):
    from radscribe import load_model

    evaluation = json.loads((hospital / artifacts.EVALUATION).read_bytes())
    assert next(row for row in evaluation["findings"] if row["finding"] == "COVID-19")["cases"]
    image = next((hospital.parent / "export/images").iterdir())
    assert "COVID-19" in load_model(hospital / artifacts.BEST).draft(image).probabilities
