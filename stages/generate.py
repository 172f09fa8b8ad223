"""The previous round's model writes pseudo-reports for the pool."""

from radscribe import layout, schemas
from radscribe.params import Params
from radscribe.selftraining.pool import read_pool
from radscribe.selftraining.rounds import is_open
from stages.resume import scratch
from stages.run import spread, stage, this_round


@stage
def main(params: Params) -> None:
    this = this_round()
    if not is_open(this):
        schemas.write(this.generated, [], schemas.GENERATED)
        return
    spread(params)
    from radscribe.compute import device
    from radscribe.drafting.batches import Runner
    from radscribe.drafting.drafter import Drafter
    from radscribe.encoder.inputs import open_images
    from radscribe.labeler import Labeler
    from radscribe.selftraining.pseudo_reports import generate

    runner = Runner(
        Drafter.load(layout.Round(this.number - 1).model, Labeler(layout.PHRASES)),
        open_images(layout.IMAGES, layout.FEATURES),
        params.sizes.decoding.batch_size,
        device.start(params.compute),
    )
    with scratch(params) as folder:
        generate(this.generated, runner, read_pool(layout.STUDIES), this.number, folder)


if __name__ == "__main__":
    main()
