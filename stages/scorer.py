"""Train MedCLIP, fit its scale, and embed the pool's images."""

from pathlib import Path

import torch

from radscribe.core import artifacts, schemas
from radscribe.core.params import Params
from radscribe.models.encoder.inputs import Pixels
from radscribe.models.scorer.medclip import MedClip
from radscribe.models.scorer.training import ScorerTraining, embed_pool
from radscribe.selftraining.pool import read_pool
from radscribe.selftraining.rounds import write_json
from radscribe.text.labeler import Labeler
from radscribe.text.targets.sentences import SentenceReader
from radscribe.training import device
from stages.resume import scratch
from stages.run import spread, stage


@stage
def main(params: Params) -> None:
    spread(params)
    runtime, pixels = device.start(params.compute), Pixels(artifacts.IMAGES)
    torch.manual_seed(params.seed)
    if params.start_from.scorer:
        scorer = MedClip.load(Path(params.start_from.scorer) / "scorer")
    else:
        scorer = MedClip.start(params.active_profile.scorer)
    reader = SentenceReader(
        Labeler(artifacts.PHRASES),
        params.active_profile.model.drop_history,
        params.active_profile.model.findings_first,
    )
    training = ScorerTraining(
        scorer,
        schemas.read(artifacts.TRAIN),
        schemas.read(artifacts.VALIDATION),
        pixels,
        reader,
        runtime,
    )
    with scratch(params) as folder:
        figures = training.run(params.active_profile.scorer, params.seed, folder)
        pool = read_pool(artifacts.STUDIES).select(["image_rows"]).to_pylist()
        embed_pool(artifacts.POOL_EMBEDDINGS, scorer, pool, pixels, runtime, folder)
        if runtime.leads:
            scorer.save(artifacts.SCORER)
            write_json(artifacts.SCORER_METRICS, figures)


if __name__ == "__main__":
    main()
