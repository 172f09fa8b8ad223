"""Pretrain the encoder on labels and report embeddings."""

from pathlib import Path

import torch

from radscribe import layout, schemas
from radscribe.compute import device
from radscribe.embeddings import Embeddings
from radscribe.encoder.backbone import locate
from radscribe.encoder.clinical import ClinicalFeatures
from radscribe.encoder.examples import pool_examples, reported_examples
from radscribe.encoder.folder import borrow, save_encoder
from radscribe.encoder.inputs import Pixels
from radscribe.encoder.network import Encoder, EncoderConfig
from radscribe.encoder.pretraining import Pretraining
from radscribe.labeler import Labeler
from radscribe.params import Params
from radscribe.tables import write_csv
from radscribe.targets.findings import LabelSet
from radscribe.training.noise import set_model_noise
from stages.resume import scratch
from stages.run import spread, stage

_DROPOUT = 0.1


@stage
def main(params: Params) -> None:
    spread(params)
    runtime, sizes = device.start(params.compute), params.sizes.encoder
    embeddings = Embeddings(layout.EMBEDDINGS)
    clinical = ClinicalFeatures.of_embeddings(embeddings)
    labels = LabelSet.of(Labeler(layout.PHRASES), params.use.description_patterns)
    architecture, weights = locate(sizes.backbone, sizes.pretrained, "encoder.backbone")
    config = EncoderConfig(
        architecture,
        params.sizes.images.size,
        sizes.stride,
        sizes.width,
        labels,
        params.use.self_attention,
        sizes.evidence_maps,
        clinical.width if params.use.encoder_clinical_features else 0,
        embeddings.width if params.use.report_embedding else 0,
    )
    torch.manual_seed(params.seed)
    encoder = Encoder(config, weights)
    if params.start_from.encoder:
        borrow(encoder, Path(params.start_from.encoder))
    encoder.backbone.freeze(sizes.frozen_stride)
    set_model_noise(encoder, _DROPOUT, 0.0)

    tables = schemas.read(layout.LABELS), schemas.read(layout.MENTIONS)
    train = reported_examples(schemas.read(layout.TRAIN), *tables, labels)
    validation = reported_examples(schemas.read(layout.VALIDATION), *tables, labels)
    if params.pretrain_on_pool_labels:
        train += pool_examples(
            schemas.read(layout.STUDIES), schemas.read(layout.POOL_LABELS), labels
        )
    pretraining = Pretraining(
        train,
        validation,
        Pixels(layout.IMAGES),
        clinical,
        embeddings,
        params.sizes.decoding.use_clinical,
        runtime,
    )
    with scratch(params) as folder:
        aucs = pretraining.run(encoder, sizes.training, params.seed, folder)
        if runtime.leads:
            save_encoder(layout.ENCODER, encoder)
            layout.ENCODER_AUC.parent.mkdir(exist_ok=True)
            write_csv(layout.ENCODER_AUC, list(aucs[0]), [list(row.values()) for row in aucs])


if __name__ == "__main__":
    main()
