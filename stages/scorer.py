"""Train MedCLIP, fit its scale, and embed the pool's images."""

from pathlib import Path

import torch

from radscribe import layout, schemas
from radscribe.compute import device
from radscribe.encoder.inputs import Pixels
from radscribe.labeler import Labeler
from radscribe.params import Params
from radscribe.scorer.medclip import MedClip
from radscribe.scorer.training import ScorerTraining, embed_pool
from radscribe.selftraining.pool import read_pool
from radscribe.selftraining.rounds import write_json
from radscribe.targets.sentences import SentenceReader
from stages.resume import scratch
from stages.run import spread, stage


@stage
def main(params: Params) -> None:
    spread(params)
    runtime, pixels = device.start(params.compute), Pixels(layout.IMAGES)
    torch.manual_seed(params.seed)
    if params.start_from.scorer:
        scorer = MedClip.load(Path(params.start_from.scorer) / "scorer")
    else:
        scorer = MedClip.start(params.sizes.scorer)
    reader = SentenceReader(
        Labeler(layout.PHRASES), params.sizes.model.drop_history, params.sizes.model.findings_first
    )
    training = ScorerTraining(
        scorer, schemas.read(layout.TRAIN), schemas.read(layout.VALIDATION), pixels, reader, runtime
    )
    with scratch(params) as folder:
        figures = training.run(params.sizes.scorer, params.seed, folder)
        pool = read_pool(layout.STUDIES).select(["image_rows"]).to_pylist()
        embed_pool(layout.POOL_EMBEDDINGS, scorer, pool, pixels, runtime, folder)
        if runtime.leads:
            scorer.save(layout.SCORER)
            write_json(layout.SCORER_METRICS, figures)


if __name__ == "__main__":
    main()
