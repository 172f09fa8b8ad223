# mypy: ignore-errors
# ruff: noqa: I001
"""Times the pool with the first release's library, whose modules have since moved."""

import json
import sys
import time
from pathlib import Path

from radscribe import layout, params
from radscribe.compute import device
from radscribe.compute.rows import RowFile
from radscribe.drafting.batches import Runner
from radscribe.drafting.drafter import Drafter
from radscribe.encoder.inputs import Pixels
from radscribe.labeler import Labeler
from radscribe.scorer.medclip import MedClip
from radscribe.scorer.training import embed_pool
from radscribe.selftraining.pool import read_pool
from radscribe.selftraining.pseudo_reports import generate, score


def main(scratch: Path) -> None:
    chosen, pool, pixels = params.load(), read_pool(layout.STUDIES), Pixels(layout.IMAGES)
    runtime = device.start(chosen.compute)
    drafter = Drafter.load(layout.Round(0).model, Labeler(layout.PHRASES))
    scorer = MedClip.load(layout.SCORER).to(runtime.device)
    vectors, generated = scratch / "vectors.npy", scratch / "generated.parquet"

    start = time.perf_counter()
    embed_pool(vectors, scorer, pool.select(["image_rows"]).to_pylist(), pixels, runtime, scratch)
    runner = Runner(drafter, pixels, chosen.sizes.decoding.batch_size, runtime)
    generate(generated, runner, pool, 1, scratch)
    score(scratch / "scored.parquet", generated, scorer, pool, RowFile(vectors), runtime, scratch)
    print(json.dumps({"studies": len(pool), "seconds": round(time.perf_counter() - start, 1)}))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
