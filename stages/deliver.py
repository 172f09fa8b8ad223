"""Assemble `models/best`: all that drafting needs, and a model card."""

import json

from radscribe.core import artifacts
from radscribe.core.files import whole_folder
from radscribe.core.params import Params
from radscribe.evaluation.model_card import assemble
from radscribe.models.drafter import Drafter
from radscribe.text.labeler import Labeler
from stages.run import stage


@stage
def main(params: Params) -> None:
    provenance = json.loads(artifacts.PROVENANCE.read_bytes())
    evaluation = json.loads(artifacts.EVALUATION.read_bytes())
    drafter = Drafter.load(artifacts.Round(provenance["round"]).model, Labeler(artifacts.PHRASES))
    if not provenance["ensemble"]:
        drafter.ensemble = None
    parts = [artifacts.SCORER]
    if drafter.ensemble is not None and drafter.ensemble.has_probes:
        parts.append(artifacts.PROBES)
    if not (artifacts.INPUT_CHECK / "none.json").exists():
        parts.append(artifacts.INPUT_CHECK)
    with whole_folder(artifacts.BEST) as folder:
        drafter.save(folder)
        assemble(folder, parts, artifacts.PHRASES, provenance, evaluation)


if __name__ == "__main__":
    main()
