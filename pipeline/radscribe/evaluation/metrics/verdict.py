"""What an evaluation's numbers mean, in sentences."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from radscribe.evaluation.formats import counted, number, percent, signed, with_interval
from radscribe.evaluation.metrics.overlap import tokenized
from radscribe.evaluation.metrics.tally import MIN_CASES

Evaluation = Mapping[str, Any]

_TIE = 1e-9

BASELINES = {
    "classifier": "The classifier with stock sentences",
    "nearest": "The nearest image's report",
    "shuffled": "Its own drafts, shuffled",
    "constant": "One constant report",
}


def judge(evaluation: Evaluation, drafts: Sequence[str]) -> dict[str, Any]:
    beats_shuffle = evaluation["above_shuffle"]["interval"][0] > 0
    verdict, unbeaten = _verdict(evaluation, beats_shuffle), dict(_unbeaten_baselines(evaluation))
    warnings = [] if beats_shuffle else [verdict]
    warnings += [sentence for sentence, is_ahead in unbeaten.items() if is_ahead]
    return {
        "beats_shuffle": beats_shuffle,
        "verdict": verdict,
        "matched_baselines": list(unbeaten),
        "warnings": [*warnings, *_warnings(evaluation, drafts)],
    }


def _verdict(evaluation: Evaluation, beats_shuffle: bool) -> str:
    if not evaluation["references"]["abnormal_share"]:
        return "No reference reports a finding, so nothing shows whether the model reads the image."
    ours = f"micro-F1 {with_interval(evaluation['f1_micro'], evaluation['intervals']['f1_micro'])}"
    theirs = number(evaluation["baselines"]["shuffled"]["f1_micro"])
    if beats_shuffle:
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
    """First what the delivered model gained from the unreported images, then how the student did.

    The control is the teacher: the best model that the run made without them.
    """
    delivered = f"The delivered model is {model_name(provenance, 'best')}"
    if provenance["round"]:
        change = change_in_words(differences["model-teacher"])
        return f"{delivered}. Against the teacher, which saw no unreported image, it {change}."
    delivered += ", and it gained nothing from the unreported images."
    if "student-teacher" not in differences:
        return f"{delivered} No student was trained."
    change = change_in_words(differences["student-teacher"])
    return f"{delivered} The student was not delivered. Against the teacher, it {change}."


def change_in_words(difference: Mapping[str, Any]) -> str:
    """A model is better only if AUC or micro-F1 rose beyond chance and the other did not fall.

    A loss in macro-F1 that is beyond chance also counts against it, since rare findings matter.
    """
    names = {"auc": "mean AUC", "f1_micro": "micro-F1", "f1_macro": "macro-F1"}
    figures = {key: difference[key] for key in names if difference.get(key, {}).get("interval")}
    clear = {key for key, f in figures.items() if f["interval"][0] > 0 or f["interval"][1] < 0}
    values = [f["value"] for key, f in figures.items() if key != "f1_macro" or key in clear]
    if not clear - {"f1_macro"}:
        outcome = "is level within chance" if not clear else "differs only in macro-F1"
    elif min(values) < 0 < max(values):
        outcome = "gains in one figure and loses in another"
    else:
        outcome = "is better" if max(values) > 0 else "is worse"
    listed = (f"{names[key]} {with_interval(**f, style=signed)}" for key, f in figures.items())
    return f"{outcome}: {', '.join(listed)}"


def model_name(provenance: Mapping[str, Any], key: str) -> str:
    """What one of the run's models is, so that no network is taken for its ensemble."""
    number, variant = provenance["models"][key]
    if number:
        company = "with its ensemble" if variant == "ensemble" else "alone"
        return f"the student of round {number} {company}"
    if variant == "ensemble":
        return "the teacher (an ensemble)"
    is_teacher = provenance["models"]["teacher"][1] == "alone"
    return "the teacher (one network)" if is_teacher else "the supervised network alone"


def systems(evaluation: Evaluation) -> list[tuple[str, str, Evaluation]]:
    """The kind, name and scores of the delivered model, each other model and each baseline."""
    provenance = evaluation["provenance"]
    delivered = model_name(provenance, "best")
    others = {
        model_name(provenance, key): scores
        for key, scores in evaluation["models"].items()
        if key in provenance["models"]
    }
    return [
        ("model", f"Delivered: {delivered}", evaluation),
        ("strict", "Its default drafts", evaluation["models"]["strict"]),
        *(("other", name.capitalize(), one) for name, one in others.items() if name != delivered),
        *(("baseline", name, evaluation["baselines"][key]) for key, name in BASELINES.items()),
    ]


def label_budget(provenance: Mapping[str, Any]) -> str:
    """How many human reports the run read before its test."""
    trained, validated = provenance["labeled_studies"], provenance["validation_studies"]
    total = f"Training and validation read {counted(trained + validated, 'human report')} in all"
    fraction = f"labeled_fraction {provenance['labeled_fraction']:g}"
    if provenance["cross_validation"]:
        return (
            f"{total} ({fraction}, and the validation split). With cross-validation, all "
            f"{counted(trained, 'report')} served both for training and for validation."
        )
    return (
        f"{total}: {counted(trained, 'report')} for training ({fraction}) and {validated:,} for "
        "validation."
    )


def outside_budget(provenance: Mapping[str, Any]) -> Iterator[str]:
    """A sentence for each thing that the run learned from besides its own reports."""
    for one in provenance["pretrain_on"]:
        yield (
            f"Outside that budget, it was pretrained on {counted(one['films'], 'labelled film')} "
            f"and {counted(one['boxes'], 'box', 'boxes')} of {one['source']}."
        )
    if provenance["scorer_outside_budget"]:
        yield "Its scorer learned from reports outside the budget."
    if provenance["borrowed"]:
        yield f"It borrowed weights from outside the budget: {'; '.join(provenance['borrowed'])}."


def _unbeaten_baselines(evaluation: Evaluation) -> Iterator[tuple[str, bool]]:
    """A sentence for each, and whether the baseline is far enough ahead to deserve a warning."""
    baselines, above = evaluation["baselines"], evaluation["above_baselines"]
    ours, theirs = evaluation["bleu_4"], baselines["constant"]["bleu_4"]
    if theirs >= ours or above["constant"]["bleu_4"]["interval"][0] <= 0:
        chance = "" if theirs >= ours else ", a difference that may be chance"
        sentence = (
            f"One constant report scores BLEU-4 {number(theirs)} and the model {number(ours)}"
            f"{chance}, so BLEU says nothing in the model's favour."
        )
        yield sentence, theirs >= ours
    for name, subject in BASELINES.items():
        if name not in above or not evaluation["references"]["abnormal_share"]:
            continue
        theirs = baselines[name]["f1_micro"]
        figures = f"{number(theirs)} against {number(evaluation['f1_micro'])}"
        low, high = above[name]["f1_micro"]["interval"]
        is_far_ahead = theirs > evaluation["intervals"]["f1_micro"][1]
        if high < 0:
            yield f"{subject} has a higher micro-F1 than the model: {figures}.", is_far_ahead
        elif low <= 0:
            meaning = ", so the generator adds only wording" if name == "classifier" else ""
            matches = f"{subject} matches the model's micro-F1 within chance"
            yield f"{matches} ({figures}){meaning}.", False


def _warnings(evaluation: Evaluation, drafts: Sequence[str]) -> Iterator[str]:
    """Ways in which the figures can mislead."""
    references = evaluation["references"]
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
    faults = {"repeated_sentences": "repeat a sentence", "broken_sentences": "garble a sentence"}
    for key, fault in faults.items():
        if evaluation[key] > references[key] + 0.05:
            yield f"{percent(evaluation[key])} of the drafts {fault}."
    if empty := sum(not tokenized(draft) for draft in drafts):
        yield f"Empty drafts are scored as saying nothing: {empty} of {len(drafts)}."
    if references["distinct_reports"] == 1:
        yield (
            "CIDEr is 0 and says nothing here. It weighs each n-gram by its rarity among the "
            "references, so it needs at least two different references."
        )
