"""Fit the teacher's linear probes on frozen backbones, and score every study with them."""

import numpy as np
import torch

from radscribe.core import artifacts, schemas
from radscribe.core.arrays import RowFile
from radscribe.core.params import Params
from radscribe.models.embeddings import Embeddings
from radscribe.models.encoder.clinical import ClinicalFeatures
from radscribe.models.encoder.examples import reported_examples
from radscribe.models.ensemble.frozen import FeatureCache, FrozenBackbone
from radscribe.models.ensemble.probes import Probes
from radscribe.selftraining.rounds import write_json
from radscribe.text.labeler import Labeler
from radscribe.text.targets.findings import LabelSet
from radscribe.training import device
from stages.run import cache_folder, relaunch_with_torchrun, stage


@stage
def main(params: Params) -> None:
    if not (wanted := params.active_profile.probes):
        write_json(artifacts.PROBES / "none.json", {"fitted": False})
        np.save(artifacts.PROBE_SCORES, np.empty((0, 1), np.float32))
        return
    relaunch_with_torchrun(params)
    runtime, store = device.start(params.compute), RowFile(artifacts.IMAGES)
    studies, train = schemas.read(artifacts.STUDIES), schemas.read(artifacts.TRAIN)
    indications = {
        s["study_id"]: s["clinical_indication"] for s in schemas.read(artifacts.INDICATIONS)
    }
    studies = [study | {"indication": indications.get(study["study_id"])} for study in studies]
    backbones = [
        FrozenBackbone.pretrained(probe, f"features.probes.{name}")
        for name, probe in wanted.items()
    ]
    features = [FeatureCache(one, store, cache_folder(), runtime) for one in backbones]
    for cache, backbone in zip(features, backbones, strict=True):
        views = 2 if backbone.config.lateral else 1
        cache.fill([row for study in studies for row in study["image_rows"][:views]])
    if not runtime.is_main_process:
        return

    labels = LabelSet.of(Labeler(artifacts.PHRASES), params.use.description_patterns)
    tables = schemas.read(artifacts.LABELS), schemas.read(artifacts.MENTIONS)
    hard_labels = np.stack([one.labels for one in reported_examples(train, *tables, labels)])
    clinical = ClinicalFeatures.of_embeddings(Embeddings(artifacts.EMBEDDINGS))
    probes = Probes(backbones, clinical.width, len(labels.names))
    held_out = probes.fit(
        train, torch.from_numpy(hard_labels), len(labels.diseases), features, clinical
    )
    scores = np.zeros((len(store), 2, len(labels.names)), np.float32)
    for study, own in zip(studies, probes.score(studies, features, clinical), strict=True):
        scores[study["image_rows"][0]] = held_out.get(study["study_id"], own).numpy()
    probes.save(artifacts.PROBES)
    np.save(artifacts.PROBE_SCORES, scores)


if __name__ == "__main__":
    main()
