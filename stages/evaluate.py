"""Score the delivered model on the test split, beside its teacher and the baselines."""

import json
from pathlib import Path

from radscribe import layout
from radscribe.labeler import Labeler
from radscribe.metrics.printout import metric_table
from radscribe.metrics.run import evaluate_run, headline
from radscribe.params import Params
from radscribe.progress import warn
from radscribe.tables import write_csv
from stages.run import stage

_PLOTTED = ("finding", "f1", "precision", "recall", "cases", "too_few")


@stage
def main(params: Params) -> None:
    pairs, evaluation = evaluate_run(Path(), Labeler(layout.PHRASES))

    for path, reports in (
        (layout.PREDICTIONS, pairs.drafts),
        (layout.REFERENCES, pairs.references),
    ):
        write_csv(path, ("study_id", "report"), zip(pairs.study_ids, reports, strict=True))
    rows = ([row[column] for column in _PLOTTED] for row in evaluation["findings"])
    write_csv(layout.FINDINGS_PLOT, _PLOTTED, rows)
    layout.EVALUATION.write_text(json.dumps(evaluation, indent=2) + "\n")
    layout.METRICS.write_text(json.dumps(headline(evaluation), indent=2) + "\n")

    provenance = evaluation["provenance"]
    print(metric_table(evaluation))
    if evaluation["verdict"] not in evaluation["warnings"]:
        print(evaluation["verdict"])
    print(evaluation["self_training"])
    if provenance["borrowed"]:
        print(f"Weights from outside the label budget: {'; '.join(provenance['borrowed'])}")
    if provenance["synthetic"]:
        print("These figures are from synthetic phantoms, and say nothing about real radiographs.")
    for warning in evaluation["warnings"]:
        warn(warning)


if __name__ == "__main__":
    main()
