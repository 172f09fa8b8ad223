"""Round 0: train a model on the human pairs alone."""

from radscribe.core import artifacts, schemas
from radscribe.core.params import Params
from radscribe.models.drafter import Drafter
from radscribe.models.embeddings import Embeddings
from radscribe.models.encoder.folder import load_encoder
from radscribe.models.encoder.inputs import open_images
from radscribe.selftraining.rounds import record_validation
from radscribe.selftraining.teaching import Teaching
from radscribe.text.labeler import Labeler
from radscribe.training import device
from stages.resume import scratch
from stages.run import spread, stage


def prepare(params: Params) -> tuple[Teaching, Drafter]:
    """A student starts exactly as the teacher does, from the pretrained encoder."""
    teaching = Teaching(
        schemas.read(artifacts.TRAIN),
        schemas.read(artifacts.VALIDATION),
        open_images(artifacts.IMAGES, artifacts.FEATURES),
        Embeddings(artifacts.EMBEDDINGS),
        Labeler(artifacts.PHRASES),
        params.active_profile,
        device.start(params.compute),
    )
    encoder = load_encoder(artifacts.ENCODER)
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
            drafter.save(artifacts.Round(0).model)
            record_validation(artifacts.Round(0), scores)


if __name__ == "__main__":
    main()
