"""What an evaluation's numbers mean, in sentences."""

from collections.abc import Iterator, Mapping
from typing import Any

from radscribe.evaluation.formats import counted, number, percent, signed, with_interval
from radscribe.evaluation.metrics.scorecard import MIN_CASES

Evaluation = Mapping[str, Any]

_TIE = 1e-9

SYSTEM_NAMES = {
    "classifier": "Classifier with stock sentences",
    "nearest": "Nearest image's report",
    "shuffled": "Own drafts, shuffled",
    "constant": "One constant report",
}
_BASELINE_SUBJECTS = {
    "classifier": "The classifier with stock sentences",
    "nearest": "The nearest image's report",
    "constant": "One constant report",
}


def beats_shuffle(evaluation: Evaluation) -> bool:
    return bool(evaluation["above_shuffle"]["interval"][0] > 0)


def verdict(evaluation: Evaluation) -> str:
    if not evaluation["references"]["abnormal_share"]:
        return "No reference reports a finding, so nothing shows whether the model reads the image."
    ours = f"micro-F1 {with_interval(evaluation['f1_micro'], evaluation['intervals']['f1_micro'])}"
    theirs = number(evaluation["baselines"]["shuffled"]["f1_micro"])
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
        f"{name} by {with_interval(one['value'], one['interval'], signed)}"
        for name, one in judged.items()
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
        alone = has_ensemble and not provenance.get("ensemble")
        return "the supervised network alone" if alone else "the teacher"
    ensemble = " with its ensemble" if provenance.get("ensemble") else ""
    return f"the student of round {provenance['round']}{ensemble}"


def label_budget(provenance: Mapping[str, Any]) -> str:
    """How many human reports the run read before its test."""
    trained, validated = provenance["labeled_studies"], provenance["validation_studies"]
    total = f"Training and validation read {counted(trained + validated, 'human report')} in all"
    fraction = f"labeled_fraction {provenance['labeled_fraction']:g}"
    if provenance.get("cross_validation"):
        return (
            f"{total} ({fraction}, and the validation split). With cross-validation, all "
            f"{counted(trained, 'report')} served both for training and for validation."
        )
    return (
        f"{total}: {counted(trained, 'report')} for training ({fraction}) and {validated:,} for "
        "validation."
    )


def matched_baselines(evaluation: Evaluation) -> list[str]:
    """A sentence for each baseline that the model does not beat, by their paired interval."""
    return [sentence for sentence, _ in _unbeaten_baselines(evaluation)]


def _unbeaten_baselines(evaluation: Evaluation) -> Iterator[tuple[str, bool]]:
    """Each sentence, with whether the baseline is far enough ahead to deserve a warning."""
    baselines, above = evaluation["baselines"], evaluation["above_baselines"]
    ours, theirs = evaluation["bleu_4"], baselines["constant"]["bleu_4"]
    if theirs >= ours or above["constant"]["bleu_4"]["interval"][0] <= 0:
        chance = "" if theirs >= ours else ", a difference that may be chance"
        sentence = (
            f"One constant report scores BLEU-4 {number(theirs)} and the model {number(ours)}"
            f"{chance}, so BLEU says nothing in the model's favour."
        )
        yield sentence, theirs >= ours
    for name, subject in _BASELINE_SUBJECTS.items():
        if name not in baselines or not evaluation["references"]["abnormal_share"]:
            continue
        theirs = baselines[name]["f1_micro"]
        figures = f"{number(theirs)} against {number(evaluation['f1_micro'])}"
        low, high = above[name]["f1_micro"]["interval"]
        is_far_ahead = theirs > evaluation["intervals"]["f1_micro"][1]
        if is_far_ahead or high < 0:
            yield f"{subject} has a higher micro-F1 than the model: {figures}.", is_far_ahead
        elif low <= 0:
            meaning = ", so the generator adds only wording" if name == "classifier" else ""
            matches = f"{subject} matches the model's micro-F1 within chance"
            yield f"{matches} ({figures}){meaning}.", False


def warnings(evaluation: Evaluation) -> Iterator[str]:
    """Ways in which the model looks better than it is."""
    references = evaluation["references"]
    if not beats_shuffle(evaluation):
        yield verdict(evaluation)
    yield from (sentence for sentence, is_ahead in _unbeaten_baselines(evaluation) if is_ahead)
    if evaluation["distinct_reports"] < references["distinct_reports"] / 20:
        yield (
            f"The drafts hardly vary: {evaluation['distinct_reports']} distinct, where the "
            f"references have {references['distinct_reports']}."
        )
    drafted, true = evaluation["abnormal_share"], references["abnormal_share"]
    if not true / 2 <= drafted <= true * 2:
        yield (
            f"The drafts lean to {'normal' if drafted < true else 'abnormal'}: {percent(drafted)} "
            f"report a finding, against {percent(true)} of the references."
        )
    if evaluation["repeated_sentences"] > references["repeated_sentences"] + 0.05:
        yield f"{percent(evaluation['repeated_sentences'])} of the drafts repeat a sentence."
