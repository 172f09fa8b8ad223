"""Round 0: train a model on the human pairs alone."""

from radscribe import layout, schemas
from radscribe.compute import device
from radscribe.drafting.drafter import Drafter
from radscribe.embeddings import Embeddings
from radscribe.encoder.folder import load_encoder
from radscribe.encoder.inputs import open_images
from radscribe.labeler import Labeler
from radscribe.params import Params
from radscribe.selftraining.rounds import record_validation
from radscribe.selftraining.teaching import Teaching
from stages.resume import scratch
from stages.run import spread, stage


def prepare(params: Params) -> tuple[Teaching, Drafter]:
    """A student starts exactly as the teacher does, from the pretrained encoder."""
    teaching = Teaching(
        schemas.read(layout.TRAIN),
        schemas.read(layout.VALIDATION),
        open_images(layout.IMAGES, layout.FEATURES),
        Embeddings(layout.EMBEDDINGS),
        Labeler(layout.PHRASES),
        params.sizes,
        device.start(params.compute),
    )
    encoder = load_encoder(layout.ENCODER)
    return teaching, teaching.new_model(
        encoder, params.generator, params.use, params.beam_size, params.seed
    )


@stage
def main(params: Params) -> None:
    spread(params)
    teaching, drafter = prepare(params)
    with scratch(params) as folder:
        scores = teaching.teacher(drafter, params.seed, folder)
        if teaching.runtime.leads:
            drafter.save(layout.Round(0).model)
            record_validation(layout.Round(0), scores)


if __name__ == "__main__":
    main()
