"""Assemble `models/best`: all that drafting needs, and a model card."""

import json

from radscribe import layout
from radscribe.card import assemble
from radscribe.params import Params
from stages.run import stage


@stage
def main(params: Params) -> None:
    provenance = json.loads(layout.PROVENANCE.read_bytes())
    evaluation = json.loads(layout.EVALUATION.read_bytes())
    model = layout.Round(provenance["round"]).model
    assemble(layout.BEST, model, layout.SCORER, layout.PHRASES, provenance, evaluation)


if __name__ == "__main__":
    main()
