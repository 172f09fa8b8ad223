"""Round 0: train on the human pairs alone, and join the probes and peers as the first teacher."""

from safetensors.torch import load_file

from radscribe.core import artifacts, schemas
from radscribe.core.params import Params
from radscribe.models.drafter import Drafter
from radscribe.models.embeddings import Embeddings
from radscribe.models.encoder.folder import load_encoder
from radscribe.models.encoder.inputs import open_images
from radscribe.models.encoder.network import Encoder
from radscribe.models.inference import ProbeScores
from radscribe.selftraining.initialisation import new_model
from radscribe.selftraining.pool import read_pool
from radscribe.selftraining.rounds import record_validation
from radscribe.selftraining.training import Trainer
from radscribe.selftraining.validation import OutOfFold
from radscribe.training import device
from stages.resume import scratch
from stages.run import relaunch_with_torchrun, stage
from stages.targets import target_reader

_POOL_SAMPLE = range(30, 501)


def prepare(params: Params) -> tuple[Trainer, Drafter]:
    """The trainer, and an untrained generator on the pretrained encoder."""
    profile = params.active_profile
    trainer = Trainer(
        schemas.read(artifacts.TRAIN),
        schemas.read(artifacts.VALIDATION),
        open_images(artifacts.IMAGES, artifacts.FEATURES, profile),
        ProbeScores.open(artifacts.PROBE_SCORES),
        _out_of_fold() if params.use.cross_validation else None,
        Embeddings(artifacts.EMBEDDINGS),
        target_reader(params),
        profile,
        device.start(params.compute),
    )
    encoder = load_encoder(artifacts.ENCODER)
    return trainer, new_model(encoder, trainer.train, trainer.embeddings, trainer.reader, params)


def _out_of_fold() -> OutOfFold:
    sample = read_pool()[: _POOL_SAMPLE[-1]].to_pylist()
    return OutOfFold(
        **load_file(artifacts.OUT_OF_FOLD),
        pool_sample=sample if len(sample) in _POOL_SAMPLE else [],
    )


def load_peers(params: Params) -> list[Encoder]:
    peers = params.active_profile.encoder.peers
    return [load_encoder(artifacts.PEERS / str(number)) for number in range(len(peers))]


@stage
def main(params: Params) -> None:
    relaunch_with_torchrun(params)
    trainer, drafter = prepare(params)
    with scratch(params) as folder:
        trainer.train_teacher(drafter, params.seed, folder)
        figures = trainer.join_and_validate(drafter, load_peers(params))
        if trainer.runtime.is_main_process:
            drafter.save(artifacts.Round(0).model)
            record_validation(artifacts.Round(0), figures, params.use.cross_validation)


if __name__ == "__main__":
    main()
