"""The labeler against the MeSH codes that people gave Open-i's reports.

    python -m benchmarks.labeler_accuracy OPENI_FOLDER MAPPING.json [--split train]

The folder holds NLMCXR_reports.tgz and R2Gen's annotation.json. The mapping gives each disease
its codes: {"Hernia": ["hernia, hiatal"], "Cardiomegaly": ["cardiac shadow/enlarged"]}.
"""

import argparse
import json
import tarfile
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import NamedTuple
from xml.etree import ElementTree

from radscribe.text.labeler import Labeler


class Counts(NamedTuple):
    both: int
    only_labeler: int
    only_coded: int

    @property
    def f1(self) -> float:
        return 2 * self.both / max(2 * self.both + self.only_labeler + self.only_coded, 1)


def matches(code: str, entry: str) -> bool:
    """A code matches when its first part is the entry's and it has all of the entry's others."""
    (head, *rest), (wanted, *needed) = (
        [part.strip() for part in text.lower().split("/")] for text in (code, entry)
    )
    return head == wanted and set(needed) <= set(rest)


def _studies(folder: Path, train: bool) -> Iterator[tuple[str, list[str]]]:
    split = json.loads((folder / "annotation.json").read_bytes())
    training = {entry["id"].split("_")[0] for entry in split["train"]}
    with tarfile.open(folder / "NLMCXR_reports.tgz") as archive:
        for member in archive:
            if member.name.endswith(".xml") and (file := archive.extractfile(member)):
                study = ElementTree.parse(file).getroot()
                codes = [code.text or "" for code in study.findall("MeSH/major")]
                in_training = study.findall("uId")[0].get("id") in training
                if in_training == train and "No Indexing" not in codes:
                    text = {s.get("Label"): s.text or "" for s in study.iter("AbstractText")}
                    yield f"FINDINGS: {text['FINDINGS']}\nIMPRESSION: {text['IMPRESSION']}", codes


def count(
    folder: Path,
    mapping_file: Path,
    train: bool,
    found: Collection[str] = ("positive", "uncertain"),
) -> tuple[int, dict[str, Counts]]:
    """The number of studies, and each disease's agreement. The statuses in `found` count."""
    mapping = json.loads(mapping_file.read_bytes())
    labeler = Labeler()
    studies = [(labeler.label(text).diseases, codes) for text, codes in _studies(folder, train)]
    counts = {}
    for label, entries in mapping.items():
        pairs = [
            (
                diseases.get(label) in found,
                any(matches(code, entry) for code in codes for entry in entries),
            )
            for diseases, codes in studies
        ]
        counts[label] = Counts(*map(pairs.count, [(True, True), (True, False), (False, True)]))
    return len(studies), counts


def micro_and_macro_f1(counts: dict[str, Counts]) -> tuple[float, float]:
    total = Counts(*map(sum, zip(*counts.values(), strict=True)))
    return total.f1, sum(one.f1 for one in counts.values()) / len(counts)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("folder", type=Path)
    parser.add_argument("mapping", type=Path)
    parser.add_argument("--split", choices=["train", "other"], default="other")
    args = parser.parse_args()
    studies, counts = count(args.folder, args.mapping, args.split == "train")
    print("| Disease | Coded | Precision | Recall | F1 |\n|---|--:|--:|--:|--:|")
    for label, one in counts.items():
        coded, found = one.both + one.only_coded, one.both + one.only_labeler
        precision, recall = one.both / max(found, 1), one.both / max(coded, 1)
        print(f"| {label} | {coded} | {precision:.2f} | {recall:.2f} | {one.f1:.2f} |")
    micro, macro = micro_and_macro_f1(counts)
    print(f"\n{studies} studies: micro-F1 {micro:.3f}, macro-F1 {macro:.3f}")
    _, definite = count(args.folder, args.mapping, args.split == "train", found=["positive"])
    micro, macro = micro_and_macro_f1(definite)
    print(f"With uncertain as not found: micro-F1 {micro:.3f}, macro-F1 {macro:.3f}")


if __name__ == "__main__":
    main()
