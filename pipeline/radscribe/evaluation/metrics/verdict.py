"""What an evaluation's numbers mean, in sentences."""

from collections.abc import Iterator, Mapping
from typing import Any

from radscribe.evaluation.metrics.scorecard import MIN_CASES

Evaluation = Mapping[str, Any]

_TIE = 1e-9

SYSTEM_NAMES = {
    "classifier": "Classifier with stock sentences",
    "nearest": "Nearest image's report",
    "shuffled": "Own drafts, shuffled",
    "constant": "One constant report",
}


def beats_shuffle(evaluation: Evaluation) -> bool:
    return bool(evaluation["above_shuffle"]["interval"][0] > 0)


def verdict(evaluation: Evaluation) -> str:
    if not evaluation["references"]["abnormal_share"]:
        return "No reference reports a finding, so nothing shows whether the model reads the image."
    low, high = evaluation["intervals"]["f1_micro"]
    ours = f"micro-F1 {evaluation['f1_micro']:.2f} (95% interval {low:.2f} to {high:.2f})"
    theirs = f"{evaluation['baselines']['shuffled']['f1_micro']:.2f}"
    if beats_shuffle(evaluation):
        return (
            f"The drafts follow their studies: {ours}, against {theirs} for the same drafts "
            "shuffled across studies."
        )
    abnormal = round(evaluation["references"]["abnormal_share"] * evaluation["studies"])
    if abnormal < MIN_CASES and evaluation["above_shuffle"]["value"] > _TIE:
        return (
            f"Too few references report a finding ({abnormal}) to tell the model from its own "
            f"drafts shuffled across studies: {ours}, against {theirs}."
        )
    return (
        f"The model is no better than its own drafts shuffled across studies, beyond chance: "
        f"{ours}, against {theirs}. Nothing here shows that it reads the image."
    )


def self_training(differences: Mapping[str, Any], provenance: Mapping[str, Any]) -> str:
    """What the unreported images bought: the student against the same network without them."""
    delivered = f"The delivered model is {delivered_model(provenance)}."
    if (change := differences.get("student-supervised")) is None:
        return f"No student was trained, so the unreported images bought nothing. {delivered}"
    judged = {
        name: change[key]
        for key, name in (("auc", "mean AUC"), ("f1_micro", "micro-F1"))
        if change[key]["interval"]
    }
    figures = " and ".join(
        "{} by {:+.3f} (95% interval {:+.3f} to {:+.3f})".format(name, d["value"], *d["interval"])
        for name, d in judged.items()
    )
    helped = any(one["interval"][0] > 0 for one in judged.values())
    harmed = any(one["interval"][1] < 0 for one in judged.values())
    outcome = {
        (True, False): "The unreported images helped",
        (False, True): "The unreported images did harm",
        (True, True): "The unreported images helped in one way and did harm in another",
        (False, False): "What the unreported images bought may be chance",
    }[helped, harmed]
    return (
        f"{outcome}: against the same network trained on the human reports alone, the student "
        f"changed {figures}. {delivered}"
    )


def delivered_model(provenance: Mapping[str, Any]) -> str:
    if not provenance["round"]:
        has_ensemble = provenance.get("models", {}).get("teacher", [0, "alone"])[1] == "ensemble"
        alone = has_ensemble and not provenance["ensemble"]
        return "the supervised network alone" if alone else "the teacher"
    ensemble = " with its ensemble" if provenance.get("ensemble") else ""
    return f"the student of round {provenance['round']}{ensemble}"


def cautions(evaluation: Evaluation) -> Iterator[str]:
    """Ways in which the model looks better than it is."""
    references, baselines = evaluation["references"], evaluation["baselines"]
    if not beats_shuffle(evaluation):
        yield verdict(evaluation)
    if baselines["constant"]["bleu_4"] >= evaluation["bleu_4"]:
        yield (
            f"One constant report scores BLEU-4 {baselines['constant']['bleu_4']:.3f} and the "
            f"model {evaluation['bleu_4']:.3f}, so BLEU says nothing in the model's favour."
        )
    highest = evaluation["intervals"]["f1_micro"][1]
    for name in ("classifier", "nearest", "constant"):
        if name in baselines and baselines[name]["f1_micro"] > highest:
            yield (
                f"The {SYSTEM_NAMES[name].lower()} has a higher micro-F1 than the model: "
                f"{baselines[name]['f1_micro']:.2f} against {evaluation['f1_micro']:.2f}."
            )
    if evaluation["distinct_reports"] < references["distinct_reports"] / 20:
        yield (
            f"The drafts hardly vary: {evaluation['distinct_reports']} distinct, where the "
            f"references have {references['distinct_reports']}."
        )
    drafted, true = evaluation["abnormal_share"], references["abnormal_share"]
    if not true / 2 <= drafted <= true * 2:
        yield (
            f"The drafts lean to {'normal' if drafted < true else 'abnormal'}: {drafted:.0%} "
            f"report a finding, against {true:.0%} of the references."
        )
    if evaluation["repeated_sentences"] > references["repeated_sentences"] + 0.05:
        yield f"{evaluation['repeated_sentences']:.0%} of the drafts repeat a sentence."
