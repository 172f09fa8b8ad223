"""Pretrain the encoder and its peers on labels and report embeddings."""

from dataclasses import replace
from functools import partial
from pathlib import Path

import torch

from radscribe.core import artifacts, schemas
from radscribe.core.params import Params
from radscribe.core.tables import write_csv
from radscribe.models.backbones.backbone import locate
from radscribe.models.embeddings import Embeddings
from radscribe.models.encoder.clinical import ClinicalFeatures
from radscribe.models.encoder.examples import pool_examples, reported_examples
from radscribe.models.encoder.folder import borrow, save_encoder
from radscribe.models.encoder.inputs import open_pixels
from radscribe.models.encoder.network import Encoder, EncoderConfig
from radscribe.models.encoder.pretraining import Pretraining
from radscribe.text.labeler import Labeler
from radscribe.text.targets.findings import LabelSet
from radscribe.training import device
from radscribe.training.checkpoint import save_weights
from radscribe.training.noise import set_model_noise
from stages.resume import scratch
from stages.run import relaunch_with_torchrun, stage

_DROPOUT = 0.1


def _new_encoder(
    params: Params, pretraining: Pretraining, labels: LabelSet, peer: str | None = None
) -> Encoder:
    profile, use = params.active_profile, params.use
    sizes, param = profile.encoder, "encoder.peers" if peer else "encoder.backbone"
    backbone, weights = locate(peer or sizes.backbone, sizes.pretrained, param)
    config = EncoderConfig(
        backbone,
        profile.encoder_image_size,
        sizes.stride,
        sizes.width,
        labels,
        use.self_attention,
        sizes.evidence_maps,
        pretraining.clinical.width if use.encoder_clinical_features else 0,
        pretraining.embeddings.width if use.report_embedding else 0,
    )
    torch.manual_seed(pretraining.seed)
    lender = params.start_from.encoder or params.start_from.model
    # A peer borrows too if it can, so that it does not know less than the encoder.
    borrows = lender and peer in (None, sizes.backbone)
    encoder = borrow(config, Path(lender)) if lender and borrows else Encoder(config, weights)
    encoder.backbone.freeze(sizes.frozen_stride)
    set_model_noise(encoder, _DROPOUT, sizes.stochastic_depth)
    return encoder


@stage
def main(params: Params) -> None:
    relaunch_with_torchrun(params)
    runtime, profile = device.start(params.compute), params.active_profile
    embeddings = Embeddings(artifacts.EMBEDDINGS)
    labels = LabelSet.of(Labeler(artifacts.PHRASES), params.use.description_patterns)
    tables = schemas.read(artifacts.LABELS), schemas.read(artifacts.MENTIONS)
    train = reported_examples(schemas.read(artifacts.TRAIN), *tables, labels)
    if params.pretrain_on_pool_labels:
        train += pool_examples(
            schemas.read(artifacts.STUDIES), schemas.read(artifacts.POOL_LABELS), labels
        )
    pretraining = Pretraining(
        train,
        reported_examples(schemas.read(artifacts.VALIDATION), *tables, labels),
        open_pixels(artifacts.IMAGES, profile),
        ClinicalFeatures.of_embeddings(embeddings),
        embeddings,
        profile.decoding.use_clinical,
        profile.encoder.training,
        params.seed,
        runtime,
    )
    new_encoder = partial(_new_encoder, params, pretraining, labels)
    with scratch(params) as folder:
        encoder = pretraining.fit(new_encoder(), folder, "encoder")
        held_out = pretraining.predict(encoder)
        if params.use.cross_validation:
            held_out = pretraining.out_of_fold(new_encoder, folder)
        aucs = pretraining.calibrate(encoder, held_out["logits"])
        peers = []
        for number, name in enumerate(profile.encoder.peers, 1):
            seeded = replace(pretraining, seed=params.seed + 1000 * number)
            peer = _new_encoder(params, seeded, labels, name)
            peers.append(seeded.fit(peer, folder, f"peer {number}"))
        if runtime.is_main_process:
            save_encoder(artifacts.ENCODER, encoder)
            for number, peer in enumerate(peers):
                save_encoder(artifacts.PEERS / str(number), peer)
            save_weights(held_out if params.use.cross_validation else {}, artifacts.OUT_OF_FOLD)
            write_csv(artifacts.ENCODER_AUC, list(aucs[0]), [list(row.values()) for row in aucs])


if __name__ == "__main__":
    main()
