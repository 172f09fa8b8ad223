import itertools

import numpy as np
import pytest

from radscribe.core.errors import InputError
from radscribe.evaluation.metrics import baselines
from radscribe.evaluation.metrics.accuracy import finding_counts
from radscribe.evaluation.metrics.edits import TEMPLATE, study_edits
from radscribe.evaluation.metrics.evaluation import evaluate
from radscribe.evaluation.metrics.intervals import estimate, resampled_ratio
from radscribe.evaluation.metrics.scorecard import FindingSums
from radscribe.evaluation.metrics.validation import validation_scores
from radscribe.evaluation.studies import ScoredStudy, finding_names, with_reports

pytestmark = pytest.mark.usefixtures("no_java")

CLEAR, EFFUSION, HEART = "The lungs are clear.", "Left pleural effusion.", "Cardiomegaly."
MIXED = [CLEAR, EFFUSION, HEART] * 20


def scored(drafts, references):
    return evaluate(dict(enumerate(drafts)), dict(enumerate(references)))


def sums(drafts, references, labeler):
    rows = ({"study_id": "", "patient_id": "", "report": report} for report in references)
    studies = with_reports([ScoredStudy.from_row(row, labeler) for row in rows], drafts, labeler)
    counts = finding_counts(studies, ["Pleural Effusion", "Cardiomegaly"])
    return FindingSums.of(counts, np.arange(len(studies)))


@pytest.mark.parametrize(
    ("draft", "reference", "edits"),
    [
        (TEMPLATE, "Normal heart size. Clear lungs. No pneumothorax.", (0, 0, 0)),
        (TEMPLATE, f"{EFFUSION} {HEART}", (2, 2, 0)),
        ("[The heart size is normal.]", HEART, (1, 1, 0)),
        ("No cardiomegaly.", TEMPLATE, (0, 0, 4)),
        (f"{HEART} {CLEAR}", f"Normal heart size. {CLEAR}", (1, 0, 1)),
        ("Right pleural effusion.", EFFUSION, (1, 0, 0)),
        ("Left basal atelectasis. The lungs are otherwise clear.", "Atelectasis.", (0, 0, 0)),
        (f"Scarring. {CLEAR}", f"{CLEAR} Scarring.", (0, 0, 0)),
    ],
)
def test_edits_are_deletions_missed_findings_and_omitted_regions(draft, reference, edits, labeler):
    study = ScoredStudy.from_row({"study_id": "", "patient_id": "", "report": reference}, labeler)
    assert study_edits(study.with_draft(draft, labeler), labeler) == edits


def test_against_labels_alone_a_silent_draft_pays_for_the_regions_that_are_normal(labeler):
    study = ScoredStudy("", "", labels={"Cardiomegaly": False, "Edema": True, "Pneumonia": False})
    assert study_edits(study.with_draft("", labeler), labeler) == (0, 1, 1)


def test_any_systems_edits_stand_beside_the_templates():
    edits = scored(MIXED, MIXED)["edits"]
    assert (edits["all"]["draft"]["value"], edits["acute"]["studies"]) == (0, 20)
    assert edits["all"]["template"]["value"] == pytest.approx(4 / 3)
    assert edits["acute"]["difference"]["value"] == -2


def test_a_denial_counts_only_outside_brackets_and_brackets_cost_no_wording():
    result = scored(["[No pleural effusion.] No cardiomegaly."], [f"{EFFUSION} {HEART}"])
    denied = {row["finding"]: row["denied"] for row in result["findings"]}
    assert denied == {"Pleural Effusion": 0, "Cardiomegaly": 1}
    both = f"{CLEAR} No pneumothorax."
    assert scored([f"[{CLEAR}] [No pneumothorax.]"], [both])["bleu_4"] == pytest.approx(1)


def test_f1_counts_uncertain_as_present_and_macro_skips_absent_findings():
    result = scored(
        ["Possible pleural effusion.", "No pleural effusion.", "Pneumothorax.", CLEAR, HEART],
        [EFFUSION, EFFUSION, CLEAR, CLEAR, HEART],
    )
    assert result["f1_micro"] == pytest.approx(2 * 2 / (3 + 3))
    assert result["f1_macro"] == pytest.approx((2 / 3 + 1) / 2)
    assert result["abnormal_share"] == pytest.approx(3 / 5)
    table = [(r["finding"], r["cases"], r["precision"], r["recall"]) for r in result["findings"]]
    assert table == [
        ("Pleural Effusion", 2, 1, 0.5),
        ("Cardiomegaly", 1, 1, 1),
        ("Pneumothorax", 0, 0, None),
    ]


@pytest.mark.parametrize(
    ("draft", "wrong"), [(EFFUSION, 0), ("Right pleural effusion.", 2), (CLEAR, 3)]
)
def test_nktd_is_the_share_of_the_fifty_labels_that_differ(draft, wrong):
    assert scored([draft], [EFFUSION])["nktd"] == pytest.approx(wrong / 50)


@pytest.mark.parametrize(
    ("draft", "reference", "accuracy"),
    [
        (EFFUSION, EFFUSION, 1),
        ("Left pleural effusion. No right pleural effusion.", EFFUSION, 1),
        ("Right pleural effusion.", EFFUSION, 0),
        ("Pleural effusion.", EFFUSION, 0),
        ("Left pleural effusion. Right pleural effusion.", EFFUSION, 0),
        (CLEAR, EFFUSION, None),
        (EFFUSION, "Bilateral pleural effusions.", None),
    ],
)
def test_side_accuracy_covers_found_findings_that_have_one_side(draft, reference, accuracy):
    assert scored([draft], [reference])["side_accuracy"] == accuracy


def test_wording_metrics_count_reports_whatever_their_case_and_punctuation():
    drafts = [CLEAR, CLEAR.upper().rstrip("."), f"{HEART} {HEART}", "Unchanged from prior study."]
    result = scored(drafts, [CLEAR] * 4)
    assert result["distinct_reports"] == 3
    assert result["repeated_sentences"] == result["history_share"] == 0.25
    assert result["references"]["history_share"] == 0
    assert "25.0% of the drafts repeat a sentence." in result["warnings"]
    assert "No reference reports a finding" in result["verdict"]


def test_unchecked_claims_contradictions_and_reworded_repeats_are_shares_with_intervals():
    drafts = [
        "The lungs are clear. There is a calcified granuloma.",
        "Coronary artery stents are present.",
        "The heart is enlarged. Cardiomegaly.",
        CLEAR,
    ]
    result = scored(drafts * 5, [CLEAR] * 20)
    shares = {"unsupported_claims": 0.5, "contradictions": 0.25, "repeated_sentences": 0.25}
    for key, share in shares.items():
        low, high = result["intervals"][key]
        assert low < result[key] == share < high
        assert result["references"][key] == 0


def test_a_finding_needs_ten_cases_to_be_judged():
    references = [EFFUSION] * 10 + [HEART] * 9
    assert [row["too_few"] for row in scored(references, references)["findings"]] == [False, True]


@pytest.mark.parametrize(
    "drafts",
    [[CLEAR] * 60, [f"{EFFUSION} {HEART}"] * 60, sorted(MIXED)],
    ids=["constant normal", "constant abnormal", "varied but blind"],
)
def test_a_generator_that_ignores_the_image_gets_the_warning(drafts):
    result = scored(drafts, MIXED)
    assert not result["beats_shuffle"]
    assert "no better than its own drafts shuffled" in result["warnings"][0]


def test_a_generator_that_reads_the_image_gets_no_warning():
    result = scored(MIXED, MIXED)
    assert result["beats_shuffle"]
    assert [warning for warning in result["warnings"] if "METEOR" not in warning] == []
    assert result["baselines"]["shuffled"]["f1_micro"] == pytest.approx(1 / 3, abs=0.02)
    assert result["baselines"]["shuffled"]["abnormal_share"] == result["abnormal_share"]


def test_perfect_drafts_of_a_few_studies_are_too_few_to_judge():
    result = scored(MIXED[:3], MIXED[:3])
    assert not result["beats_shuffle"]
    assert result["warnings"][0].startswith("Too few references report a finding (2)")


def test_blind_generators_seldom_pass_by_luck(labeler):
    dice = np.random.default_rng(0)
    passed = 0
    for _ in range(100):
        lead = sums(dice.permutation(MIXED).tolist(), MIXED, labeler).lead_over_shuffle()
        passed += estimate(lead)["interval"][0] > 0
    assert passed <= 5


def test_the_chance_level_is_the_mean_over_every_shuffle(labeler):
    drafts = [EFFUSION, f"{EFFUSION} {HEART}", CLEAR, HEART]
    references = [EFFUSION, CLEAR, EFFUSION, HEART]
    deals = [sums(deal, references, labeler) for deal in itertools.permutations(drafts)]
    f1 = [deal.f1_micro()[0] for deal in deals]
    assert deals[0].lead_over_shuffle()[0] == pytest.approx(f1[0] - np.mean(f1))


def test_intervals_resample_patients_and_not_studies():
    values = np.repeat(np.arange(100) % 2, 4).astype(float)

    def width(patients):
        means = resampled_ratio(values, np.ones(400), [str(patient) for patient in patients])
        low, high = estimate(means)["interval"]
        return high - low

    assert width(range(400)) == pytest.approx(2 * 1.96 * 0.5 / 400**0.5, rel=0.15)
    assert width(np.arange(400) // 4) == pytest.approx(2 * 1.96 * 0.5 / 100**0.5, rel=0.15)


def test_constants_are_ranked_as_scoring_each_one_would_rank_them(labeler):
    sentences = [CLEAR, EFFUSION, HEART, "The lungs are large.", "No left pneumothorax is seen."]
    dice = np.random.default_rng(0)
    reports = [" ".join(dice.choice(sentences, dice.integers(1, 6))) for _ in range(40)]
    candidates, references = reports[:25], reports[25:]
    ranked = baselines.rank_constants(candidates, references)
    scores = (validation_scores([one] * 15, references, labeler, references) for one in ranked)
    bleus = [one["bleu_4"] for one in scores]
    assert set(ranked) == set(candidates)
    assert bleus == sorted(bleus, reverse=True) and bleus[0] > bleus[-1]


def test_stock_reports_say_the_predicted_findings_and_no_others(labeler):
    ranked = [f"{HEART} {EFFUSION}", CLEAR, "Cardiomegaly and edema."]
    assert baselines.stock_reports([[], ["Pleural Effusion", "Edema"]], ranked, labeler) == [
        CLEAR,
        f"{EFFUSION} Edema. {CLEAR}",
    ]


@pytest.mark.parametrize("reports", [[], [CLEAR]])
def test_every_finding_has_a_stock_sentence_that_the_labeler_reads_back(reports, labeler):
    names = finding_names(labeler)
    stock = baselines.stock_reports([[name] for name in names], reports, labeler)
    assert [
        name
        for name, text in zip(names, stock, strict=True)
        if name not in labeler.label(text).found
    ] == []


@pytest.mark.parametrize(
    ("predictions", "references", "message"),
    [
        ({}, {}, "references holds no reports"),
        ({"a": None}, {"a": CLEAR}, "predictions has a report that is not text for study_id a"),
        ({"a": "x " * 6000}, {"a": CLEAR}, "over 10,000 characters for study_id a"),
        ({"a": CLEAR}, {"a": " . "}, "references has an empty report for study_id a"),
    ],
)
def test_reports_that_cannot_be_scored_are_named(predictions, references, message):
    with pytest.raises(InputError, match=message):
        evaluate(predictions, references)
