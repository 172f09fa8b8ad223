"""Train the supervised network and its peers on the site's labels and report embeddings."""

from dataclasses import replace
from functools import partial
from pathlib import Path

import torch

from radscribe.core import artifacts
from radscribe.core.arrays import RowFile
from radscribe.core.params import Params
from radscribe.models.backbones.backbone import locate
from radscribe.models.classifier.fitting import write_scores
from radscribe.models.classifier.members import save_member
from radscribe.models.drafter import Drafter
from radscribe.models.embeddings import Embeddings
from radscribe.models.encoder.examples import is_cross_validated, read_examples
from radscribe.models.encoder.initialisation import from_checkpoint
from radscribe.models.encoder.network import Encoder, EncoderConfig
from radscribe.models.encoder.training import EncoderTraining
from radscribe.models.pretraining.folder import Pretrained
from radscribe.text.labeler import Labeler
from radscribe.training import device
from radscribe.training.noise import set_model_noise
from stages.resume import scratch
from stages.run import relaunch_with_torchrun, stage
from stages.targets import input_format, label_set

_DROPOUT = 0.1


def _checkpoint(params: Params) -> Encoder | None:
    if folder := params.start_from.encoder or params.start_from.model:
        return Drafter.load(Path(folder), Labeler(Path(folder, "phrases"))).classifier.network
    pretrained = Pretrained.open(artifacts.PRETRAINED)
    return pretrained.network() if pretrained else None


def _new_encoder(params: Params, training: EncoderTraining, peer: str | None = None) -> Encoder:
    profile, use = params.active_profile, params.use
    sizes, param = profile.encoder, "encoder.peers" if peer else "encoder.backbone"
    backbone, weights = locate(peer or sizes.backbone, sizes.pretrained, param)
    config = EncoderConfig(
        backbone,
        profile.encoder_image_size,
        sizes.stride,
        sizes.width,
        label_set(params),
        use.self_attention,
        sizes.evidence_maps,
        training.inputs.clinical.width if use.encoder_clinical_features else 0,
        training.embeddings.width if use.report_embedding else 0,
        sizes.lateral and any("lateral" in one.study["views"] for one in training.train),
    )
    checkpoint = _checkpoint(params) if peer in (None, sizes.backbone) else None
    torch.manual_seed(training.seed)
    encoder = from_checkpoint(config, checkpoint) if checkpoint else Encoder(config, weights)
    encoder.backbone.freeze(sizes.frozen_stride)
    set_model_noise(encoder, _DROPOUT, sizes.stochastic_depth)
    return encoder


@stage
def main(params: Params) -> None:
    relaunch_with_torchrun(params)
    profile, labels = params.active_profile, label_set(params)
    train, validation = (read_examples(p, labels) for p in (artifacts.TRAIN, artifacts.VALIDATION))
    cross_validated = is_cross_validated(train, validation)
    training = EncoderTraining(
        train,
        [] if cross_validated else validation,
        RowFile(artifacts.IMAGES),
        input_format(params),
        Embeddings(artifacts.EMBEDDINGS),
        profile.encoder.training,
        params.seed,
        device.start(params.compute),
    )
    new_encoder = partial(_new_encoder, params, training)
    with scratch(params) as folder:
        encoder = training.fit(new_encoder(), folder, "encoder")
        out_of_fold = training.out_of_fold(new_encoder, folder) if cross_validated else {}
        peers = []
        for number, name in enumerate(profile.encoder.peers, 1):
            seeded = replace(training, seed=params.seed + 1000 * number)
            peers.append(seeded.fit(_new_encoder(params, seeded, name), folder, f"peer {number}"))
        if training.runtime.is_main_process:
            save_member(artifacts.ENCODER, encoder)
            for number, peer in enumerate(peers):
                save_member(artifacts.PEERS / str(number), peer)
            write_scores(artifacts.NETWORK_OUT_OF_FOLD, out_of_fold)


if __name__ == "__main__":
    main()
