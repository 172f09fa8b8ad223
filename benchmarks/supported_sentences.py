"""How many training sentences a draft may use. Its argument is the folder `data/split`."""

import json
import sys
from collections import Counter
from pathlib import Path

import pyarrow.parquet as pq

from radscribe.text.labeler import Labeler
from radscribe.text.targets.claims import supported_form, unsupported_claims
from radscribe.text.targets.sentences import SentenceReader

_COMMON = 5


def measure(table: Path) -> dict[str, float]:
    reader = SentenceReader(Labeler(), drop_history=True, deidentify=True)
    reports = pq.read_table(table, columns=["report"])["report"].to_pylist()
    counts = Counter(one for report in reports if report for one in reader.target(report))
    normal = [one for one in counts.elements() if one.denies and not one.asserts]
    common = {one for one in normal if counts[one] >= _COMMON}
    findings = [one for one in counts.elements() if one.asserts]
    placeless = [supported_form(one, reader, False, False) for one in findings]
    return {
        "normal_sentences": len(normal),
        "normal_supported": sum(not unsupported_claims(one) for one in normal) / len(normal),
        "common_normal_wordings": len(common),
        "common_normal_wordings_supported": sum(not unsupported_claims(one) for one in common),
        "finding_sentences": len(findings),
        "findings_supported": sum(not unsupported_claims(one) for one in findings) / len(findings),
        "findings_supported_without_place": sum(map(bool, placeless)) / len(findings),
    }


if __name__ == "__main__":
    print(json.dumps(measure(Path(sys.argv[1], "train.parquet")), indent=2))
