from pathlib import Path

import pytest

from benchmarks.labeler_styles import SHORT_NAMES, read_cases
from radscribe.text.labeler import Labeler


def _cases(name):
    lines = Path(__file__).with_name(name).read_text(encoding="utf-8").splitlines()
    pairs = (line.split("=>") for line in lines if line and not line.startswith("#"))
    return [(sentence.strip(), expected.split()) for sentence, expected in pairs]


def _status_cases(*names):
    return [(case.text, case.expected) for name in names for case in read_cases(name)]


SENTENCE_CASES = _status_cases("statuses.txt")
STATUS_CASES = SENTENCE_CASES + _status_cases(
    "layouts.txt", "styles_development.txt", "paraphrases.txt"
)
ATTRIBUTE_CASES = [
    (sentence, [(SHORT_NAMES[name], set(rest)) for name, *rest in (c.split("/") for c in codes)])
    for sentence, codes in _cases("attributes.txt")
]


def pytest_generate_tests(metafunc):
    for name, cases in (("status_case", STATUS_CASES), ("attribute_case", ATTRIBUTE_CASES)):
        if name in metafunc.fixturenames:
            metafunc.parametrize(name, cases, ids=[sentence for sentence, _ in cases])


@pytest.fixture(scope="session")
def labeler():
    return Labeler()


@pytest.fixture(scope="session")
def invented_sentences():
    return [sentence for sentence, _ in SENTENCE_CASES + ATTRIBUTE_CASES]
