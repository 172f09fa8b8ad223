"""Score the delivered model on the test split, beside its teacher and the baselines."""

from radscribe.core import artifacts
from radscribe.core.files import write_json
from radscribe.core.params import Params
from radscribe.core.progress import warn
from radscribe.core.tables import write_csv
from radscribe.evaluation.metrics.printout import metric_table
from radscribe.evaluation.metrics.run import evaluate_run, headline
from radscribe.evaluation.metrics.verdict import outside_budget
from radscribe.text.labeler import Labeler
from stages.run import cache_folder, stage

_PLOTTED = ("finding", "f1", "precision", "recall", "cases", "too_few")


@stage
def main(params: Params) -> None:
    cache = cache_folder() / "text_metrics"
    pairs, evaluation = evaluate_run(Labeler(artifacts.PHRASES), cache)
    tables = {artifacts.PREDICTIONS: pairs.drafts, artifacts.REFERENCES: pairs.references}
    for path, reports in tables.items():
        write_csv(path, ("study_id", "report"), zip(pairs.study_ids, reports, strict=True))
    rows = ([row[column] for column in _PLOTTED] for row in evaluation["findings"])
    write_csv(artifacts.FINDINGS_PLOT, _PLOTTED, rows)
    write_json(artifacts.EVALUATION, evaluation)
    write_json(artifacts.METRICS, headline(evaluation))

    provenance = evaluation["provenance"]
    print(metric_table(evaluation))
    for sentence in (evaluation["verdict"], *evaluation["matched_baselines"]):
        if sentence not in evaluation["warnings"]:
            print(sentence)
    print(evaluation["self_training"])
    print(evaluation["label_budget"], *outside_budget(provenance))
    if evaluation["not_assessed"]:
        print(f"The model does not assess: {', '.join(evaluation['not_assessed'])}.")
    if provenance["synthetic"]:
        print("These figures are from synthetic phantoms, and say nothing about real radiographs.")
    for warning in evaluation["warnings"]:
        warn(warning)


if __name__ == "__main__":
    main()
