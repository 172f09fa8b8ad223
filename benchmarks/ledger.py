"""The CPU time to read and to add to a ledger whose made-up studies arrived one at a time."""

import argparse
import json
import tempfile
from datetime import datetime, timedelta
from pathlib import Path
from time import process_time

import duckdb
import pyarrow as pa

from radscribe.core.arrays import batches
from radscribe.core.schemas import Row
from radscribe.site import ledger


def _row(number: int) -> Row:
    sentence = {"text": "The lungs are clear.", "section": "findings", "basis": "template"}
    return {
        "time": datetime(2025, 1, 1) + timedelta(minutes=number),
        **dict.fromkeys(("orthanc_id", "study_uid", "accession", "patient_id"), f"{number:020}"),
        "report": "[The lungs are clear.] " * 6,
        "sentences": [sentence] * 6,
        "probabilities": {f"finding {index}": index / 20 for index in range(20)},
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--studies", type=int, default=10_000)
    count = parser.parse_args().studies
    with tempfile.TemporaryDirectory() as temporary:
        folder, seconds = Path(temporary), {}
        # These are the files that `append` would leave, without the wait for each row.
        for rows in batches(map(_row, range(count - 1)), ledger._ROWS_PER_FILE):
            groups = (pa.Table.from_pylist([row], ledger.LEDGER) for row in rows)
            ledger._write(ledger._path(folder, rows[0]["time"]), groups)
        query = f"SELECT accession, report, priority FROM '{folder}/*.parquet'"
        for name, step in {
            "append": lambda: ledger.append(folder, [_row(count) | {"key_id": None}]),
            "read": lambda: ledger.read_ledger(folder),
            "duckdb": lambda: duckdb.execute(query).fetchall(),
        }.items():
            start = process_time()
            step()
            seconds[name] = round(process_time() - start, 2)
        print(json.dumps({"files": len(list(folder.iterdir())), "cpu_seconds": seconds}))


if __name__ == "__main__":
    main()
