"""Fit the teacher's linear probe on frozen backbones."""

from itertools import chain

from radscribe.core import artifacts
from radscribe.core.arrays import RowFile
from radscribe.core.files import write_json
from radscribe.core.params import Params
from radscribe.models.classifier.fitting import write_scores
from radscribe.models.classifier.frozen import (
    FrozenBackbone,
    prune_feature_cache,
    use_feature_cache,
)
from radscribe.models.classifier.members import save_member
from radscribe.models.classifier.probes import Probes
from radscribe.models.encoder.examples import is_cross_validated, labels_of, read_examples
from radscribe.models.pretraining.folder import Pretrained
from radscribe.training import device
from stages.run import cache_folder, relaunch_with_torchrun, stage
from stages.targets import label_set


@stage
def main(params: Params) -> None:
    relaunch_with_torchrun(params)
    runtime = device.start(params.compute)
    store, labels = RowFile(artifacts.IMAGES), label_set(params)
    pretrained = Pretrained.open(artifacts.PRETRAINED)
    if runtime.is_main_process:
        stores = [store, *([pretrained.held_out_images] if pretrained else [])]
        prune_feature_cache(cache_folder(), chain(*(map(s.row, range(len(s))) for s in stores)))
    if not (wanted := params.active_profile.probes):
        if runtime.is_main_process:
            write_json(artifacts.PROBES / "none.json", {"fitted": False})
            write_scores(artifacts.PROBES_OUT_OF_FOLD, {})
        return
    backbones = [FrozenBackbone.pretrained(p, f"features.probes.{n}") for n, p in wanted.items()]
    probes = Probes(backbones, len(labels.names))
    if pretrained:
        pretrained.start_probes(probes, labels)
    use_feature_cache(probes, cache_folder())
    train, validation = (read_examples(p, labels) for p in (artifacts.TRAIN, artifacts.VALIDATION))
    studies = [example.study for example in train]
    probes.cache_features(studies, store, runtime)
    if runtime.is_main_process:
        targets = labels_of(train), len(labels.diseases)
        scores = probes.fit(
            studies, *targets, store, runtime, is_cross_validated(train, validation)
        )
        save_member(artifacts.PROBES, probes)
        write_scores(artifacts.PROBES_OUT_OF_FOLD, scores)


if __name__ == "__main__":
    main()
