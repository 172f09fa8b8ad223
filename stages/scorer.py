"""Train MedCLIP, fit its scale, and embed the pool's images."""

from pathlib import Path

import torch

from radscribe.core import artifacts, schemas
from radscribe.core.params import Params
from radscribe.models.acceleration.models import quantise_scorer
from radscribe.models.encoder.inputs import Pixels
from radscribe.models.scorer.inputs import ScorerImages
from radscribe.models.scorer.medclip import MedClip
from radscribe.models.scorer.training import ScorerTraining, embed_pool
from radscribe.selftraining.pool import read_pool
from radscribe.selftraining.rounds import write_json
from radscribe.text.targets.findings import LabelSet
from radscribe.training import device
from stages.resume import scratch
from stages.run import cache_folder, relaunch_with_torchrun, stage
from stages.targets import target_reader


@stage
def main(params: Params) -> None:
    relaunch_with_torchrun(params)
    runtime, profile = device.start(params.compute), params.active_profile
    reader = target_reader(params)
    torch.manual_seed(params.seed)
    if lender := params.start_from.scorer or params.start_from.model:
        scorer = MedClip.load(Path(lender) / "scorer")
    else:
        scorer = MedClip.start(profile.scorer, len(LabelSet.of(reader.labeler, False).names))
    pixels = Pixels(artifacts.IMAGES, profile.encoder.lateral)
    images = ScorerImages(scorer.to(runtime.device), pixels, cache_folder(), runtime)
    train, validation = schemas.read(artifacts.TRAIN), schemas.read(artifacts.VALIDATION)
    training = ScorerTraining(scorer, train, validation, images, reader, runtime)
    with scratch(params) as folder:
        figures = training.run(profile.scorer, params.seed, folder)
        if runtime.is_main_process:
            scorer.save(artifacts.SCORER)
            write_json(artifacts.SCORER_METRICS, figures)
        pool = read_pool().select(["study_id", "image_rows", "views"]).to_pylist()
        rows = [study["image_rows"][0] for study in pool]
        quantise_scorer(scorer, pixels, rows, runtime, cache_folder())
        embed_pool(artifacts.POOL_EMBEDDINGS, images, pool, runtime, folder)


if __name__ == "__main__":
    main()
