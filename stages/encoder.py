"""Pretrain the encoder on labels and report embeddings."""

from pathlib import Path

import torch

from radscribe.core import artifacts, schemas
from radscribe.core.params import Params
from radscribe.core.tables import write_csv
from radscribe.models.embeddings import Embeddings
from radscribe.models.encoder.backbone import locate
from radscribe.models.encoder.clinical import ClinicalFeatures
from radscribe.models.encoder.examples import pool_examples, reported_examples
from radscribe.models.encoder.folder import borrow, save_encoder
from radscribe.models.encoder.inputs import Pixels
from radscribe.models.encoder.network import Encoder, EncoderConfig
from radscribe.models.encoder.pretraining import Pretraining
from radscribe.text.labeler import Labeler
from radscribe.text.targets.findings import LabelSet
from radscribe.training import device
from radscribe.training.noise import set_model_noise
from stages.resume import scratch
from stages.run import spread, stage

_DROPOUT = 0.1


@stage
def main(params: Params) -> None:
    spread(params)
    runtime, sizes = device.start(params.compute), params.active_profile.encoder
    embeddings = Embeddings(artifacts.EMBEDDINGS)
    clinical = ClinicalFeatures.of_embeddings(embeddings)
    labels = LabelSet.of(Labeler(artifacts.PHRASES), params.use.description_patterns)
    architecture, weights = locate(sizes.backbone, sizes.pretrained, "encoder.backbone")
    config = EncoderConfig(
        architecture,
        params.active_profile.images.size,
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

    tables = schemas.read(artifacts.LABELS), schemas.read(artifacts.MENTIONS)
    train = reported_examples(schemas.read(artifacts.TRAIN), *tables, labels)
    validation = reported_examples(schemas.read(artifacts.VALIDATION), *tables, labels)
    if params.pretrain_on_pool_labels:
        train += pool_examples(
            schemas.read(artifacts.STUDIES), schemas.read(artifacts.POOL_LABELS), labels
        )
    pretraining = Pretraining(
        train,
        validation,
        Pixels(artifacts.IMAGES),
        clinical,
        embeddings,
        params.active_profile.decoding.use_clinical,
        runtime,
    )
    with scratch(params) as folder:
        aucs = pretraining.run(encoder, sizes.training, params.seed, folder)
        if runtime.leads:
            save_encoder(artifacts.ENCODER, encoder)
            artifacts.ENCODER_AUC.parent.mkdir(exist_ok=True)
            write_csv(artifacts.ENCODER_AUC, list(aucs[0]), [list(row.values()) for row in aucs])


if __name__ == "__main__":
    main()
