"""Train MedCLIP and fit its scale."""

from pathlib import Path

import torch

from radscribe.core import artifacts, schemas
from radscribe.core.arrays import RowFile
from radscribe.core.files import write_json
from radscribe.core.params import Params
from radscribe.models.classifier.fitting import Sample
from radscribe.models.classifier.frozen import use_feature_cache
from radscribe.models.encoder.examples import read_examples
from radscribe.models.pretraining.films import as_studies, box_attributes, label_matrix
from radscribe.models.pretraining.folder import Pretrained
from radscribe.models.scorer.medclip import MedClip
from radscribe.models.scorer.training import REFERENCE_TAU, ScorerTraining, fit_w
from radscribe.text.targets.findings import LabelSet
from radscribe.training import device
from stages.resume import scratch
from stages.run import cache_folder, relaunch_with_torchrun, stage
from stages.targets import input_format, target_reader


def _train(training: ScorerTraining, params: Params, folder: Path) -> None:
    wanted, pretrained = params.active_profile.scorer, Pretrained.open(artifacts.PRETRAINED)
    scorer, labels, unpaired = training.scorer, training.labels, None
    if wanted.probe:
        training.fit_probe_tower(wanted, pretrained, cache_folder())
    elif films := schemas.read(artifacts.PRETRAINING_FILMS):
        truth = label_matrix(films, labels), box_attributes(films, labels)
        unpaired = Sample(as_studies(films), RowFile(artifacts.PRETRAINING_IMAGES), *truth)
    is_new_tower = not (wanted.probe or wanted.checkpoint or params.start_from.model)
    if pretrained and is_new_tower and wanted.backbone == params.active_profile.encoder.backbone:
        scorer.start_image_tower(pretrained.network().backbone)
    training.tune(wanted, unpaired, params.seed, folder)


@stage
def main(params: Params) -> None:
    relaunch_with_torchrun(params)
    runtime, wanted = device.start(params.compute), params.active_profile.scorer
    reader = target_reader(params)
    labels = LabelSet.of(reader.labeler, patterns=False)
    torch.manual_seed(params.seed)
    start = params.start_from.scorer or params.start_from.model
    scorer = MedClip.load(Path(start) / "scorer") if start else MedClip.start(wanted)
    if not params.start_from.scorer and start and bool(scorer.probe_tower) != bool(wanted.probe):
        scorer = MedClip.start(wanted)
    use_feature_cache(scorer.to(runtime.device), cache_folder())
    train, validation = (read_examples(p, labels) for p in (artifacts.TRAIN, artifacts.VALIDATION))
    store, inputs = RowFile(artifacts.IMAGES), input_format(params)
    training = ScorerTraining(scorer, train, validation, store, inputs, reader, runtime)
    with scratch(params) as folder:
        if not params.start_from.scorer:  # That one is used as it is, as in REMOTE.
            _train(training, params, folder)
        if runtime.is_main_process:
            cosines, auc = training.validate()
            scorer.w = wanted.w or fit_w(cosines)
            kept = float((scorer.w * cosines >= REFERENCE_TAU).double().mean())
            scorer.save(artifacts.SCORER)
            figures = {"w": scorer.w, "auc": auc, "kept_share": kept}
            write_json(artifacts.SCORER_METRICS, {k: round(v, 4) for k, v in figures.items()})


if __name__ == "__main__":
    main()
