"""One small file of figures for each run. It holds no report text and no path."""

import json
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from radscribe.core import artifacts
from radscribe.core.errors import InputError
from radscribe.core.files import atomic_write

Record = dict[str, Any]

_SCORES = ("auc", "f1_micro", "bleu_4")
_CONFIDENCE = ("all_right", "always_normal", "all_right_with_a_finding", "most_confident_quarter")
_OF_RUN = ("human_reports", "pool_studies", "student_steps", "pretraining_overlap")


def exists(folder: Path, arm: str, seed: int, commit: str) -> bool:
    file = _file(folder, arm, seed)
    return file.is_file() and json.loads(file.read_bytes())["commit"] == commit


def write(folder: Path, run: Record, extra: Sequence[str], workspace: Path) -> None:
    """Record the workspace's last run. Of a path among the `extra` settings, the name is kept."""
    evaluation, audit, scorer = (
        json.loads((workspace / path).read_bytes())
        for path in (artifacts.EVALUATION, artifacts.AUDIT, artifacts.SCORER_METRICS)
    )
    provenance = evaluation["provenance"]
    figures = _figures(evaluation, audit) | {"scorer_auc": scorer["auc"]}
    record = run | {
        "extra": [re.sub(r"[^=,\[\"']*[/\\](?=[^,\]\"'])", "", one) for one in extra],
        "pretrain_on": [Path(one["source"]).name for one in provenance["pretrain_on"]],
        "delivered": "round {}, {}".format(*provenance["models"]["best"]),
        "figures": {key: round(value, 4) for key, value in figures.items() if value is not None},
    }
    with atomic_write(_file(folder, run["arm"], run["seed"])) as partial:
        partial.write_text(json.dumps(record, indent=1) + "\n")


def read_all(folder: Path) -> list[Record]:
    """The records, which must all come from one commit's code."""
    records = {file.name: json.loads(file.read_bytes()) for file in sorted(folder.glob("*.json"))}
    if edited := [name for name, record in records.items() if not record["clean"]]:
        raise InputError(f"{', '.join(edited)} ran on uncommitted code: repeat or remove them")
    if len({record["commit"] for record in records.values()}) > 1:
        listed = ", ".join(f"{name} ({record['commit'][:7]})" for name, record in records.items())
        raise InputError(f"the records in {folder} mix commits, so nothing is published: {listed}")
    return list(records.values())


def _file(folder: Path, arm: str, seed: int) -> Path:
    return folder / f"{arm}-seed-{seed}.json"


def _figures(evaluation: Record, audit: Record) -> dict[str, float | None]:
    provenance, default = evaluation["provenance"], evaluation["default_drafts"]
    models = {"delivered": evaluation} | evaluation["models"]
    effusion = default["findings"]["Pleural Effusion"]
    figures = {
        **{f"{name}_{key}": one[key] for name, one in models.items() for key in _SCORES},
        **{f"{name}_f1_micro": one["f1_micro"] for name, one in evaluation["baselines"].items()},
        **{key: (evaluation["confidence"] or {}).get(key, {}).get("value") for key in _CONFIDENCE},
        **{key: provenance[key] for key in _OF_RUN},
        "constant_bleu_4": evaluation["baselines"]["constant"]["bleu_4"],
        "test_studies": evaluation["studies"],
        "not_assessed": len(evaluation["not_assessed"]),
        "unassessed_claims": default["unassessed_claims"],
        "effusions_denied": effusion["cases_denied"]["value"],
        "effusion_ruled_out": effusion["normal_ruled_out"]["value"],
        "side_named_share": evaluation["side_named_share"],
        "named_side_accuracy": evaluation["named_side_accuracy"],
        "pairs_scored": provenance["pairs"]["scored"],
        "pairs_kept": provenance["pairs"]["kept"],
    }
    for first_round in audit["rounds"][:1]:
        figures["kept_precision"] = first_round["kept"]["precision"]
        figures["first_choice_precision"] = first_round["first_choice"]["precision"]
        figures["precision_gain"] = first_round["precision_gain"]["value"]
    return figures
