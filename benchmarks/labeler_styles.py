"""The labeler on invented sentences in British, Indian, Australian, ICU and template styles.

    python -m benchmarks.labeler_styles [--part development] [--errors]

A sentence is right when every disease has the expected status and no other disease has any.
"""

import argparse
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from radscribe.text.labeler import NO_FINDING, Labeler

FOLDER = Path(__file__).parents[1] / "tests" / "text"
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
_STATUSES = {"+": "positive", "-": "negative", "?": "uncertain"}


class Case(NamedTuple):
    style: str
    text: str
    expected: dict[str, str]


def read_cases(name: str) -> Iterator[Case]:
    """The lines of a file of examples, such as `No edema => -edema`, under their headings."""
    style = ""
    for line in (FOLDER / name).read_text(encoding="utf-8").splitlines():
        if line.startswith("## "):
            style = line.removeprefix("## ")
        elif "=>" in line:
            text, codes = line.split("=>")
            expected = {SHORT_NAMES[code[1:]]: _STATUSES[code[0]] for code in codes.split()}
            yield Case(style, text.strip().replace("⏎", "\n"), expected)


def statuses(labeler: Labeler, text: str) -> dict[str, str]:
    diseases = labeler.label(text).diseases
    return {name: status for name, status in diseases.items() if name != NO_FINDING}


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("--part", choices=["development", "held_out"], default="held_out")
    parser.add_argument("--errors", action="store_true", help="print each wrong sentence")
    args = parser.parse_args()
    labeler = Labeler()
    right: Counter[str] = Counter()
    total: Counter[str] = Counter()
    for style, text, expected in read_cases(f"styles_{args.part}.txt"):
        found = statuses(labeler, text)
        total[style] += 1
        right[style] += found == expected
        if args.errors and found != expected:
            print(f"{text!r}: expected {expected}, got {found}")
    print("| Style | Sentences | Right |\n|---|--:|--:|")
    for style, count in total.items():
        print(f"| {style} | {count} | {right[style]} |")
    print(f"\n{right.total()} of {total.total()} right: {right.total() / total.total():.1%}")


if __name__ == "__main__":
    main()
