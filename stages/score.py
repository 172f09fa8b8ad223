"""Give every pseudo-pair its MedCLIPScore."""

from radscribe.core import artifacts, schemas
from radscribe.core.params import Params
from radscribe.selftraining.pool import read_pool
from radscribe.selftraining.rounds import pair_count
from stages.resume import scratch
from stages.run import relaunch_with_torchrun, stage, this_round


@stage
def main(params: Params) -> None:
    this = this_round()
    if not pair_count(this.generated):
        schemas.write(this.scored, [], schemas.SCORED)
        return
    relaunch_with_torchrun(params)
    from radscribe.core.arrays import RowFile
    from radscribe.models.scorer.medclip import MedClip
    from radscribe.selftraining.pseudo_reports import score
    from radscribe.training import device

    runtime = device.start(params.compute)
    scorer = MedClip.load(artifacts.SCORER).to(runtime.device)
    pool, embeddings = read_pool(), RowFile(artifacts.POOL_EMBEDDINGS)
    with scratch(params) as folder:
        score(this.scored, this.generated, scorer, pool, embeddings, runtime, folder)


if __name__ == "__main__":
    main()
