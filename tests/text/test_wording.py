"""The default draft asserts what is stated, denies what is ruled out, and brackets the rest."""

import random

import pytest

from radscribe.text.labeler import Labeler
from radscribe.text.labeler.labels import findings_of
from radscribe.text.targets.claims import contradicts
from radscribe.text.targets.sentences import SentenceReader
from radscribe.text.targets.stock import Claim
from radscribe.text.tokenization import sentence_tokens
from radscribe.text.wording import Writer, claims, section_text, without_brackets

LABELER = Labeler()
READER = SentenceReader(LABELER)
WRITER = Writer(READER)
DISEASES = [name for name in LABELER.diseases if name != "No Finding"]
EFFUSION, PNEUMOTHORAX, OPACITY = "Pleural Effusion", "Pneumothorax", "Airspace Opacity"
SURE, HEDGED = Claim(hedged=False), Claim(hedged=True)
REASSURING = {"clear", "normal", "acute", "abnormality", "unremarkable", "intact", "free"}
QUALIFIERS = {"mild", "small", "large", "patchy", "stable", "basal", "lower"}
SENTENCES = [
    "The lungs are clear.",
    "The lungs are otherwise clear.",
    "The right lung is clear.",
    "Normal heart size, no acute abnormality.",
    "The cardiomediastinal silhouette is normal.",
    "No acute bony abnormality.",
    "No large effusion.",
    "No free air under the diaphragm.",
    "The mediastinum is unremarkable and the ribs are intact.",
    "No focal consolidation, pleural effusion or pneumothorax.",
    "No airspace opacity, nodule or scarring.",
    "Mild cardiomegaly without edema.",
    "The heart is enlarged but the lungs are clear.",
    "Small left effusion with basal atelectasis.",
    "Right effusion, no left effusion.",
    "Patchy opacity.",
    "A right lower lobe opacity may represent pneumonia.",
    "Stable emphysema and a pacemaker.",
    "No focal.",
]


def read(text):
    return [READER.sentence(tuple(tokens)) for tokens in sentence_tokens(text)]


def findings(generated="", stated=None, ruled_out=(), check=(), writer=WRITER):
    return section_text(writer.findings(generated, stated or {}, ruled_out, check), "findings")


def impression(stated, check=()):
    return section_text(WRITER.impression(stated, check), "impression")


def test_any_text_comes_to_claim_the_stated_findings_and_deny_only_those_ruled_out():
    rng = random.Random(0)
    for _ in range(400):
        generated = " ".join(rng.sample(SENTENCES, rng.randrange(6)))
        order, count = rng.sample(DISEASES, len(DISEASES)), rng.randrange(6)
        side = rng.choice([None, "left", "bilateral"])
        stated = {name: Claim(rng.random() < 0.6, side) for name in order[:count]}
        ruled_out = set(order[count : count + rng.randrange(18)])
        report = findings(generated, stated, ruled_out)
        for text in (report, impression(stated)):
            said = findings_of(LABELER.label(claims(text)).mentions)
            hedges = {name: finding.status == "uncertain" for name, finding in said.items()}
            assert hedges == {name: claim.hedged for name, claim in stated.items()}, text
            assert {finding.side for finding in said.values()} <= {side, None}, text
            for sentence in read(claims(text)):
                assert sentence.denies <= ruled_out, text
                assert (REASSURING | QUALIFIERS).isdisjoint(sentence.tokens), text
            whole = read(without_brackets(text))
            assert not contradicts(whole), text
            assert all(sentence.denies.isdisjoint(stated) for sentence in whole), text


def test_a_normal_draft_covers_every_region_whatever_the_generator_wrote():
    rng = random.Random(0)
    regions = {"Cardiomegaly", "Enlarged Cardiomediastinum", OPACITY, EFFUSION, PNEUMOTHORAX}
    for _ in range(200):
        generated = " ".join(rng.sample(SENTENCES, rng.randrange(8)))
        report = findings(generated, {}, rng.sample(DISEASES, rng.randrange(18)))
        denied = set().union(*(sentence.denies for sentence in read(without_brackets(report))))
        assert denied >= regions | {"Fracture"}, report


def test_findings_displace_the_template_and_stand_in_their_regions():
    stated = {EFFUSION: Claim(True, "bilateral"), "Cardiomegaly": SURE}
    assert findings("The heart is normal. Lungs are clear.", stated, ["Edema"]) == (
        "The heart is enlarged. [The mediastinal contours are normal.] No pulmonary edema. "
        "[Lungs are clear.] There may be bilateral pleural effusions. [No pneumothorax.] "
        "[No acute bony abnormality.]"
    )
    assert impression(stated) == "Possible bilateral pleural effusions. Cardiomegaly."


def test_the_generators_words_come_first_and_then_the_sites_usual_ones():
    writer = Writer(READER, ["Heart size within normal limits.", "Clear lungs.", "Cardiomegaly."])
    report = findings("Both lungs are clear.", writer=writer)
    assert report.startswith("[Heart size within normal limits.]")
    assert "[Both lungs are clear.]" in report
    report = findings("Mild cardiomegaly.", {"Cardiomegaly": SURE}, writer=writer)
    assert claims(report) == "Cardiomegaly."


def test_related_findings_share_a_sentence():
    stated = {"Pneumonia": HEDGED, OPACITY: Claim(True, "right"), "Consolidation": HEDGED}
    assert claims(findings("", stated)) == (
        "There may be an airspace opacity, consolidation or pneumonia in the right lung."
    )
    assert impression(stated) == "Possible right airspace opacity, consolidation or pneumonia."


@pytest.mark.parametrize("generated", ["", "No pleural effusion or pneumothorax."])
def test_not_even_the_template_denies_a_critical_finding_that_is_to_be_checked(generated):
    report = findings(generated, check=[PNEUMOTHORAX, "Cardiomegaly"])
    assert "pneumothorax" not in report
    assert "[No pleural effusion.]" in report
    assert "[The heart size is normal.]" in report
    assert impression({}, [PNEUMOTHORAX]) == "[Impression to be completed.]"
    assert impression({}) == "[No acute cardiopulmonary abnormality.]"
