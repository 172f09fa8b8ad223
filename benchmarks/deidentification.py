"""How much ordinary text the allow-list costs: `python -m benchmarks.deidentification data/split`.

Open-i is already de-identified, so whatever is removed from it is a loss.
"""

import json
import sys
from pathlib import Path

import pyarrow.parquet as pq

from radscribe.text import tokenization
from radscribe.text.labeler import Labeler
from radscribe.text.targets.sentences import Sentence, SentenceReader, findings_in, whole_report


def _words(report: list[Sentence]) -> int:
    return sum(token[0].isalnum() for sentence in report for token in sentence.tokens)


def _text(report: list[Sentence]) -> str:
    return tokenization.readable(token for sentence in report for token in sentence.tokens)


def measure(table: Path) -> dict[str, float]:
    """Training targets with the allow-list, against the same targets without it."""
    studies = pq.read_table(table, columns=["report", "impression", "indication"]).to_pylist()
    labeler = Labeler()
    plain = SentenceReader(labeler, drop_history=True)
    safe = SentenceReader(labeler, drop_history=True, deidentify=True)
    reports = [(study["report"], whole_report(study)) for study in studies if study["report"]]
    before, after = ([reader.target(*one) for one in reports] for reader in (plain, safe))
    wanted = [findings_in(whole) for _, whole in reports]
    pairs = list(zip(before, after, strict=True))
    asked = [
        word
        for study in studies
        for word in tokenization.metric_tokens(study["indication"] or "")
        if word.isalpha() and word != "xxxx"
    ]
    return {
        "reports": len(reports),
        "reports_changed": sum(old != new for old, new in pairs) / len(reports),
        "words_lost": 1 - sum(map(_words, after)) / sum(map(_words, before)),
        "sentences_lost": 1 - sum(map(len, after)) / sum(map(len, before)),
        "findings": sum(map(len, wanted)),
        "reports_with_other_findings": sum(
            findings_in(_text(new)) != findings for new, findings in zip(after, wanted, strict=True)
        ),
        "indication_words_lost": 1 - sum(map(safe.allow_list.is_allowed, asked)) / len(asked),
    }


if __name__ == "__main__":
    splits = ("train", "validation", "test")
    figures = {split: measure(Path(sys.argv[1], f"{split}.parquet")) for split in splits}
    print(json.dumps(figures, indent=2))
