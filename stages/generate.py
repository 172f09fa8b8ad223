"""The previous round's model, with its ensemble, writes pseudo-reports for the pool."""

from radscribe.core import artifacts, schemas
from radscribe.core.params import Params
from radscribe.selftraining.pool import read_pool
from radscribe.selftraining.rounds import is_open
from stages.resume import scratch
from stages.run import cache_folder, relaunch_with_torchrun, stage, this_round


@stage
def main(params: Params) -> None:
    this = this_round()
    if not is_open(this):
        schemas.write(this.generated, [], schemas.GENERATED)
        return
    relaunch_with_torchrun(params)
    from radscribe.models.acceleration.models import quantise_drafter
    from radscribe.models.drafter import Drafter
    from radscribe.models.encoder.inputs import open_images
    from radscribe.models.inference import Predictor, ProbeScores
    from radscribe.selftraining.pseudo_reports import generate
    from radscribe.text.labeler import Labeler
    from radscribe.training import device

    predictor = Predictor(
        Drafter.load(artifacts.Round(this.number - 1).model, Labeler(artifacts.PHRASES)),
        open_images(artifacts.IMAGES, artifacts.FEATURES, params.active_profile),
        ProbeScores.open(artifacts.PROBE_SCORES),
        params.active_profile.decoding.batch_size,
        device.start(params.compute),
    )
    pool = read_pool()
    rows = [views[0] for views in pool["image_rows"].to_pylist()]
    quantise_drafter(predictor.drafter, predictor.images, rows, predictor.runtime, cache_folder())
    with scratch(params) as folder:
        diverse = params.active_profile.decoding.diverse_candidates
        generate(this.generated, predictor, pool, diverse, this.number, folder)


if __name__ == "__main__":
    main()
