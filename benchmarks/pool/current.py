"""Times the pool as the stages `scorer`, `generate` and `score` treat it."""

import json
import sys
import time
from pathlib import Path

import pyarrow.compute as pc

from radscribe.core import artifacts, params, schemas
from radscribe.core.arrays import RowFile
from radscribe.models.acceleration.models import quantise_drafter, quantise_scorer
from radscribe.models.drafter import Drafter
from radscribe.models.encoder.inputs import Pixels
from radscribe.models.inference import Predictor
from radscribe.models.scorer.inputs import ScorerImages
from radscribe.models.scorer.medclip import MedClip
from radscribe.models.scorer.training import embed_pool
from radscribe.selftraining.pseudo_reports import generate, score
from radscribe.text.labeler import Labeler
from radscribe.training import device


def main(scratch: Path, cache: Path) -> None:
    chosen, pixels = params.load(), Pixels(artifacts.IMAGES)
    pool = schemas.read_arrow(artifacts.STUDIES).filter(pc.field("split") == "pool")
    runtime = device.start(chosen.compute)
    drafter = Drafter.load(artifacts.Round(0).model, Labeler(artifacts.PHRASES))
    scorer = MedClip.load(artifacts.SCORER).to(runtime.device)
    vectors, generated = scratch / "vectors.npy", scratch / "generated.parquet"

    start, studies = time.perf_counter(), pool.to_pylist()
    rows = [study["image_rows"][0] for study in studies]
    quantise_scorer(scorer, pixels, rows, runtime, cache)
    quantise_drafter(drafter, pixels, rows, runtime, cache)
    figures = {"studies": len(pool), "quantising_seconds": round(time.perf_counter() - start, 1)}
    embed_pool(vectors, ScorerImages(scorer, pixels, scratch, runtime), studies, runtime, scratch)
    predictor = Predictor(drafter, pixels, None, chosen.active_profile.decoding.batch_size, runtime)
    generate(generated, predictor, pool, False, 1, scratch)
    score(scratch / "scored.parquet", generated, scorer, pool, RowFile(vectors), runtime, scratch)
    print(json.dumps(figures | {"seconds": round(time.perf_counter() - start, 1)}))


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
