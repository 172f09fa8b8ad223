import random
import textwrap
import unicodedata

import pytest

from radscribe.text.labeler import Labeler


@pytest.fixture(scope="module")
def reports(invented_sentences):
    rng = random.Random(0)

    def some(most):
        return " ".join(rng.sample(invented_sentences, rng.randint(1, most)))

    plain = [some(6) for _ in range(150)]
    headed = [
        f"Indication: {some(1)} Findings: {some(4)} Impression: {some(2)}" for _ in range(150)
    ]
    return invented_sentences + plain + headed


def meaning(labels):
    mentions = [(m.label, m.status, m.cue, m.side, m.zone, m.severity) for m in labels.mentions]
    return labels.diseases, labels.patterns, mentions


def test_case_changes_no_label(labeler, reports):
    rng = random.Random(1)
    for report in reports:
        mixed = "".join(rng.choice([c.lower(), c.upper()]) for c in report)
        for variant in (report.upper(), report.lower(), mixed):
            assert meaning(labeler.label(variant)) == meaning(labeler.label(report)), variant


def test_wrapping_punctuated_text_changes_no_label(labeler, invented_sentences):
    rng = random.Random(2)
    sentences = [sentence for sentence in invented_sentences if sentence.endswith(".")]
    for report in sentences + [" ".join(rng.sample(sentences, 5)) for _ in range(200)]:
        for width in (1, rng.randint(8, 30), rng.randint(30, 80)):
            lines = textwrap.wrap(report, width, break_long_words=False)
            variant = rng.choice(["\n", "\r\n", "\n "]).join(lines)
            assert meaning(labeler.label(variant)) == meaning(labeler.label(report)), variant


def test_a_missing_last_full_stop_changes_no_label(labeler, reports):
    for report in reports:
        bare = report.rstrip(".")
        assert meaning(labeler.label(bare)) == meaning(labeler.label(bare + ".")), report


def test_an_indication_changes_no_label(labeler, invented_sentences):
    rng = random.Random(3)
    for findings in invented_sentences:
        report = f"INDICATION: {rng.choice(invented_sentences)}\nFINDINGS: {findings}"
        if report.count(":") == findings.count(":") + 2:
            assert meaning(labeler.label(report)) == meaning(labeler.label(findings)), report


def test_earlier_reports_change_no_label(reports):
    forward, backward = Labeler(), Labeler()
    assert [forward.label(r) for r in reports] == [backward.label(r) for r in reports[::-1]][::-1]


def test_any_jumble_of_words_gives_mentions_that_lie_in_the_text(labeler, invented_sentences):
    rng = random.Random(4)
    words = " ".join(invented_sentences).replace(".", "").split() + list(",:/?-\n") * 40
    count = 0
    for _ in range(1500):
        report = " ".join(rng.choices(words, k=rng.choice([2, 5, 12, 30, 200])))
        for mention in labeler.label(report).mentions:
            assert mention.text and report[mention.start : mention.end] == mention.text
            assert (mention.cue is None) == (mention.status == "positive"), report
            count += 1
    assert count > 1000


@pytest.mark.parametrize("form", ["NFC", "NFD"])
def test_foreign_words_are_no_normal_report_however_their_accents_are_stored(labeler, form):
    assert labeler.label(unicodedata.normalize(form, "Opacité rétrocardiaque.")).diseases == {}
