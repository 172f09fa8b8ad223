from pathlib import Path

import pytest

from radscribe.text.labeler import Labeler

SHORT_NAMES = {
    "ecm": "Enlarged Cardiomediastinum",
    "cm": "Cardiomegaly",
    "lesion": "Lung Lesion",
    "opac": "Airspace Opacity",
    "edema": "Edema",
    "cons": "Consolidation",
    "pna": "Pneumonia",
    "atel": "Atelectasis",
    "ptx": "Pneumothorax",
    "eff": "Pleural Effusion",
    "other": "Pleural Other",
    "fx": "Fracture",
    "emph": "Emphysema",
    "hernia": "Hernia",
    "fib": "Fibrosis",
    "spine": "Spine Degenerative Changes",
    "dev": "Support Devices",
}
STATUSES = {"+": "positive", "-": "negative", "?": "uncertain"}


def _cases(name):
    lines = Path(__file__).with_name(name).read_text(encoding="utf-8").splitlines()
    pairs = (line.split("=>") for line in lines if line and not line.startswith("#"))
    return [(sentence.strip(), expected.split()) for sentence, expected in pairs]


STATUS_CASES = [
    (sentence, {SHORT_NAMES[code[1:]]: STATUSES[code[0]] for code in codes})
    for sentence, codes in _cases("statuses.txt")
]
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
    return [sentence for sentence, _ in STATUS_CASES + ATTRIBUTE_CASES]
