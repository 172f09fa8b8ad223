"""The labeler: from a report's text to its mentions and labels."""

import re
from pathlib import Path

from radscribe.labeler.labels import DISEASES, NO_FINDING, SUPPORT_DEVICES, Mention, ReportLabels

_KEYWORDS = [
    "widened mediastinum", "cardiomegaly|heart (?:size )?is (?:\\w+ )?enlarged|enlarged heart",
    "nodule|mass", "opacit|infiltrate|air ?space disease", "edema|congestion", "consolidat",
    "pneumonia", "atelecta", "pneumothora", "effusion|blunting", "pleural thickening", "fracture",
    "emphysema", "hernia", "fibro|scar", "degenerative|spondylosis|osteophyte",
    "tube|catheter|pacemaker|picc|stent",
]  # fmt: skip
_PATTERNS = (
    "upper lower left right patchy bilateral lateral volume small interstitial basal blur linear "
    "peribronchial density enlarged esophagus stomach aorta tortuous diaphragm elevated mitral "
    "multiple solitary hypertension large diffuse central coronary calcification reticular"
)


class Labeler:
    """Keyword rules with negation inside a sentence."""

    def __init__(self, phrases_dir: Path | None = None) -> None:
        self.diseases: tuple[str, ...] = DISEASES
        self.patterns: tuple[str, ...] = tuple(_PATTERNS.split())

    def label(self, text: str) -> ReportLabels:
        lower, mentions = text.lower(), []
        for sentence in re.finditer(r"[^.;]+", lower):
            side = re.search(r"\b(left|right|bilateral)", sentence[0])
            for name, keywords in zip(DISEASES, _KEYWORDS, strict=False):
                if hit := re.search(rf"\b(?:{keywords})\w*", sentence[0]):
                    cue = re.search(r"\b(no|without|free of)\b", sentence[0][: hit.start()])
                    start, end = sentence.start() + hit.start(), sentence.start() + hit.end()
                    status = "negative" if cue else "positive"
                    where = side[0] if side else None
                    mentions.append(Mention(name, start, end, text[start:end], status, None, where))
        diseases = {m.label: m.status for m in sorted(mentions, key=lambda m: m.status)}
        if text.strip() and all(
            m.status == "negative" or m.label == SUPPORT_DEVICES for m in mentions
        ):
            diseases[NO_FINDING] = "positive"
        words = re.findall(r"\w+", lower)
        return ReportLabels(diseases, frozenset(self.patterns) & set(words), tuple(mentions))
