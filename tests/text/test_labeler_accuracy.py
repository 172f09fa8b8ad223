from pathlib import Path

import pytest

from benchmarks.labeler_accuracy import count, matches, micro_and_macro_f1
from benchmarks.labeler_styles import read_cases, statuses

DATA = Path(__file__).parents[2].parent / "shared" / "data"


def test_a_code_matches_by_its_head_and_any_later_parts():
    assert matches("Spine/mild/Degenerative", "spine/degenerative")
    assert not matches("Spine/mild", "spine/degenerative")
    assert not matches("Shoulder/spine/degenerative", "spine/degenerative")


@pytest.mark.skipif(not (DATA / "openi").is_dir(), reason="needs Open-i in ../shared/data")
def test_agrees_with_the_mesh_codes_of_the_training_split():
    _, counts = count(DATA / "openi", DATA / "mesh_to_labels.json", train=True)
    micro, macro = micro_and_macro_f1(counts)
    assert micro >= 0.93
    assert macro >= 0.90


def test_reads_the_held_out_sentences_of_other_styles(labeler):
    cases = list(read_cases("styles_held_out.txt"))
    right = sum(statuses(labeler, case.text) == case.expected for case in cases)
    assert right / len(cases) >= 0.95
