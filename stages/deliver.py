"""Assemble `models/best`: all that drafting needs, and a model card."""

import json

from radscribe.core import artifacts
from radscribe.core.params import Params
from radscribe.evaluation.model_card import assemble
from stages.run import stage


@stage
def main(params: Params) -> None:
    provenance = json.loads(artifacts.PROVENANCE.read_bytes())
    evaluation = json.loads(artifacts.EVALUATION.read_bytes())
    model = artifacts.Round(provenance["round"]).model
    assemble(artifacts.BEST, model, artifacts.SCORER, artifacts.PHRASES, provenance, evaluation)


if __name__ == "__main__":
    main()
