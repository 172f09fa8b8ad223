"""Assemble `models/best`: all that drafting needs, and a model card."""

import json

from torch import nn

from radscribe.core import artifacts, schemas
from radscribe.core.arrays import RowFile
from radscribe.core.files import atomic_directory
from radscribe.core.params import Params
from radscribe.evaluation import training_record
from radscribe.evaluation.model_card import assemble
from radscribe.models.acceleration.models import store_graphs
from radscribe.models.drafter import Drafter
from radscribe.models.ensemble.probes import Probes
from radscribe.models.scorer.medclip import MedClip
from radscribe.text.labeler import Labeler
from stages.run import cache_folder, stage


@stage
def main(params: Params) -> None:
    provenance = json.loads(artifacts.PROVENANCE.read_bytes())
    evaluation = json.loads(artifacts.EVALUATION.read_bytes())
    drafter = Drafter.load(artifacts.Round(provenance["round"]).model, Labeler(artifacts.PHRASES))
    if not provenance["ensemble"]:
        drafter.ensemble = None
    parts = [artifacts.SCORER]
    networks: list[nn.Module] = [drafter]
    if drafter.ensemble is not None and drafter.ensemble.has_probes:
        parts.append(artifacts.PROBES)
        networks.append(Probes.load(artifacts.PROBES))
    if not (artifacts.INPUT_CHECK / "none.json").exists():
        parts.append(artifacts.INPUT_CHECK)
    train = schemas.read_arrow(artifacts.TRAIN, ["indication", "age", "sex"]).to_pydict()
    provenance["clinical_features"] = [
        name for name, values in train.items() if any(one not in (None, "") for one in values)
    ]
    studies = schemas.read(artifacts.STUDIES, ["image_rows", "split"])
    with atomic_directory(artifacts.BEST) as folder:
        drafter.save(folder)
        store_graphs(networks, MedClip.load(artifacts.SCORER), folder / "graphs", cache_folder())
        training_record.write(folder, studies, RowFile(artifacts.IMAGES))
        assemble(folder, parts, artifacts.PHRASES, provenance, evaluation)


if __name__ == "__main__":
    main()
