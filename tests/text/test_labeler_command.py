import csv

import pytest
import typer
from typer.testing import CliRunner

from radscribe.cli.label import label
from radscribe.core import schemas
from radscribe.core.errors import InputError

CHEXPERT_HEADER = (
    "Reports,No Finding,Enlarged Cardiomediastinum,Cardiomegaly,Lung Lesion,Lung Opacity,Edema,"
    "Consolidation,Pneumonia,Atelectasis,Pneumothorax,Pleural Effusion,Pleural Other,Fracture,"
    "Support Devices"
)


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Label `text`, and return the output's rows without their blank cells."""
    monkeypatch.chdir(tmp_path)
    app = typer.Typer()
    app.command()(label)

    def invoke(text, *flags, encoding="utf-8"):
        (tmp_path / "in.csv").write_bytes(text.encode(encoding))
        result = CliRunner().invoke(
            app, ["--reports_path", "in.csv", *flags], catch_exceptions=False
        )
        assert (result.exit_code, result.stdout) == (0, ""), result.output
        with (tmp_path / "labeled_reports.csv").open(encoding="utf-8", newline="") as file:
            return [{k: v for k, v in row.items() if v} for row in csv.DictReader(file)]

    return invoke


def test_writes_chexperts_columns_and_values(run, tmp_path):
    first = "Opacity, possibly pneumonia.\nNo edema."
    assert run(f'"{first}"\n""\nClear lungs\n') == [
        {"Reports": first, "Lung Opacity": "1.0", "Pneumonia": "-1.0", "Edema": "0.0"},
        {},
        {"Reports": "Clear lungs", "No Finding": "1.0"},
    ]
    assert (tmp_path / "labeled_reports.csv").read_text().splitlines()[0] == CHEXPERT_HEADER


def test_all_labels_adds_4_diseases_and_32_patterns(run, tmp_path):
    (row,) = run("Left emphysema.", "--all-labels")
    assert (row["Emphysema"], row["left"], row["right"]) == ("1.0", "1.0", "0.0")
    header = (tmp_path / "labeled_reports.csv").read_text().splitlines()[0]
    assert header.startswith(CHEXPERT_HEADER + ",Emphysema,")
    assert len(header.split(",")) == 1 + 18 + 32


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ('"No edema, effusion."\r\n', "utf-8-sig"),
        ('"No edema, effusion."\n', "utf-16"),
        ("No edema, effusion.", "utf-8"),
        ('\n"No edema, effusion.",,\n,,\n\n', "utf-8"),
        ('Reports\n"No edema, effusion."\n', "utf-8"),
        ('sep=,\n"No edema, effusion."\n', "utf-8"),
    ],
)
def test_a_file_saved_another_way_gives_the_same_rows(run, text, encoding):
    assert run(text, encoding=encoding) == run('"No edema, effusion."\n')


def test_reads_a_named_column_and_writes_mentions(run, tmp_path):
    table = "Export\nAccession;Report Text\n007;Small left effusion\n008;\n"
    flags = "--column", "report text", "--id-column", "Accession", "--mentions", "m.parquet"
    assert run(table, *flags) == [
        {"Accession": "007", "Reports": "Small left effusion", "Pleural Effusion": "1.0"},
        {"Accession": "008"},
    ]
    assert [tuple(row.values()) for row in schemas.read(tmp_path / "m.parquet")] == [
        ("007", "Pleural Effusion", 11, 19, "effusion", "positive", None, "left", None, "mild")
    ]


def test_extracts_sections_and_falls_back_unless_strict(run, tmp_path):
    report = "ADDENDUM: Fracture. FINDINGS: No edema IMPRESSION: Pneumonia"
    flags = "--sections_to_extract", "findings", "conclusion", "--mentions", "m.parquet"
    assert run(f"{report}\nEdema\n", *flags) == [
        {"Reports": report, "Edema": "0.0", "Pneumonia": "1.0"},
        {"Reports": "Edema", "Edema": "1.0"},
    ]
    mention = schemas.read(tmp_path / "m.parquet")[1]
    assert report[mention["start"] : mention["end"]] == "Pneumonia"
    assert run("Edema\n", *flags, "--extract_strict") == [{"Reports": "Edema"}]


def test_a_users_disease_gets_a_column(run, tmp_path):
    for folder, name, text in (("m", "COVID-19", "covid"), ("u", "edema", "flash edema")):
        (tmp_path / folder).mkdir()
        (tmp_path / folder / f"{name}.txt").write_text(text)
    rows = run("Covid. Flash edema.", "--mention_phrases_dir", "m", "--unmention_phrases_dir", "u")
    assert rows == [{"Reports": "Covid. Flash edema.", "COVID-19": "1.0"}]


def test_a_report_never_becomes_a_formula(run):
    assert run("=1+1 edema")[0]["Reports"] == "'=1+1 edema"


@pytest.mark.parametrize(
    ("text", "flags", "message"),
    [
        ("", [], "holds no reports"),
        ("1,Edema\n", [], "line 1 has more than one column"),
        ("id;report\n1;Edema\n", [], "--column"),
        ('Edema\n"No edema\n', [], "line 2"),
        ("id,report\n1,Edema\n", ["--column", "text"], "no column text"),
        ("Edema", ["--negation_path", "rules.txt"], "dependency-parse"),
        ("Edema", ["--output_path", "in.csv"], "would change the input"),
        ("Edema", ["--mention_phrases_dir", "absent"], "not a folder"),
        ("Edema", ["--sections_to_extract", "findngs"], "'findngs'"),
        ("Edema", ["--extract_strict"], "needs --sections_to_extract"),
        ("Edema", ["--id-column", "id"], "needs --column"),
    ],
)
def test_bad_input_is_named_and_nothing_is_written(run, tmp_path, text, flags, message):
    with pytest.raises(InputError, match=message):
        run(text, *flags)
    assert [path.name for path in tmp_path.iterdir()] == ["in.csv"]
    assert (tmp_path / "in.csv").read_text() == text


def test_only_an_earlier_file_of_labels_is_replaced(tmp_path):
    reports, output = tmp_path / "in.csv", tmp_path / "out.csv"
    reports.write_text("Edema")
    for _ in range(2):
        label(reports, output, mentions=tmp_path / "mentions.parquet")
    output.write_text("notes")
    with pytest.raises(InputError, match="did not write it"):
        label(reports, output)
    assert output.read_text() == "notes"
