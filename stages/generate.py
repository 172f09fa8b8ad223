"""The previous round's model, with its ensemble, writes pseudo-reports for the pool."""

from radscribe.core import artifacts, schemas
from radscribe.core.arrays import RowFile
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
    from radscribe.models.classifier.frozen import use_feature_cache
    from radscribe.models.drafter import Drafter
    from radscribe.models.inference import Predictor
    from radscribe.selftraining.pseudo_reports import generate
    from radscribe.text.labeler import Labeler
    from radscribe.training import device

    teacher = Drafter.load(artifacts.Round(this.number - 1).model, Labeler(artifacts.PHRASES))
    use_feature_cache(teacher, cache_folder())
    decoding, store = params.active_profile.decoding, RowFile(artifacts.IMAGES)
    predictor = Predictor(teacher, device.start(params.compute), decoding.batch_size)
    with scratch(params) as folder:
        diverse = decoding.diverse_candidates
        generate(this.generated, predictor, read_pool(), store, diverse, this.number, folder)


if __name__ == "__main__":
    main()
