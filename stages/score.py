"""Give every pseudo-pair its MedCLIPScore."""

from radscribe.core import artifacts, schemas
from radscribe.core.params import Params
from radscribe.selftraining.pool import read_pool
from radscribe.selftraining.rounds import pair_count
from stages.resume import scratch
from stages.run import cache_folder, relaunch_with_torchrun, stage, this_round


@stage
def main(params: Params) -> None:
    this = this_round()
    if not pair_count(this.generated):
        schemas.write(this.scored, [], schemas.SCORED)
        return
    relaunch_with_torchrun(params)
    from radscribe.core.arrays import RowFile
    from radscribe.models.classifier.frozen import use_feature_cache
    from radscribe.models.scorer.medclip import MedClip
    from radscribe.selftraining.pseudo_reports import score
    from radscribe.training import device
    from stages.targets import input_format

    runtime = device.start(params.compute)
    scorer = MedClip.load(artifacts.SCORER).to(runtime.device)
    use_feature_cache(scorer, cache_folder())
    store, inputs = RowFile(artifacts.IMAGES), input_format(params)
    with scratch(params) as folder:
        score(this.scored, this.generated, scorer, read_pool(), store, inputs, runtime, folder)


if __name__ == "__main__":
    main()
