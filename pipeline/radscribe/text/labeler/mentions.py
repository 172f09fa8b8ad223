"""Finds a statement's mentions, then their statuses, then their attributes."""

from radscribe.text.labeler import clauses, modifiers, scope, sites, statements
from radscribe.text.labeler.clauses import Hit, Part
from radscribe.text.labeler.labels import NEGATIVE, POSITIVE, SUPPORT_DEVICES, UNCERTAIN
from radscribe.text.labeler.lexicon import CUES, DiseasePhrases, Statement, Unmention


def find_mentions(words: list[str], diseases: DiseasePhrases) -> list[Hit]:
    hits = _find(words, diseases)
    if not hits:
        return hits
    parts = clauses.split(words, hits)
    sites.drop_look_alikes(words, parts)
    subjects = [hit for hit in hits if hit.statement]
    if subjects:
        statements.complete(words, parts)
    scope.assign_statuses(words, parts)
    for hit in hits:
        if hit.status == POSITIVE and words[hit.start] in CUES.removals:
            hit.status, hit.cue = NEGATIVE, words[hit.start]
        elif hit.status == NEGATIVE and hit.label == SUPPORT_DEVICES:
            hit.dropped |= _names_fault(words, hit)
    for part in parts:  # In "large left cavitary mass", the modifiers describe the mass.
        part.hits = [hit for hit in part.hits if hit.label not in diseases.others]
    modifiers.attach(words, parts)
    for sign in subjects:
        if sign.statement and (causes := sign.statement.yields_to):
            named = (h for h in hits if not h.dropped and h.statement is not sign.statement)
            sign.dropped |= any(hit.label in causes and hit.status != NEGATIVE for hit in named)
    if not CUES.broad.isdisjoint(words) and _is_differential(parts):
        for hit in hits:
            hit.dropped |= hit.status == UNCERTAIN and words[hit.start] in CUES.broad
    return [hit for hit in hits if not hit.dropped]


def _names_fault(words: list[str], device: Hit) -> bool:
    """Whether it stands as in "lead-related complication" or "loosening of hardware"."""
    sides = (words[device.end :], reversed(words[: device.start]))
    nearest = (next((w for w in side if w not in CUES.before_faults), "") for side in sides)
    return not CUES.faults.isdisjoint(nearest)


def _is_differential(parts: list[Part]) -> bool:
    return any(
        part.joint in ("or", "versus") or any("differential" in cue.text for cue in part.cues)
        for part in parts
    )


def _find(words: list[str], diseases: DiseasePhrases) -> list[Hit]:
    """Mentions and subjects in order, with overlapping ones of a label joined."""
    hits: list[Hit] = []
    latest: dict[str | Statement, Hit] = {}
    look_alikes = []
    for start, end, meaning in diseases.every(words):
        if isinstance(meaning, Unmention):
            look_alikes.append((meaning.label, start, end))
        elif meaning in latest and start < latest[meaning].end:
            latest[meaning].end = max(end, latest[meaning].end)
        else:
            statement = meaning if isinstance(meaning, Statement) else None
            label = meaning if isinstance(meaning, str) else meaning.label
            latest[meaning] = Hit(label, start, end, start, statement)
            hits.append(latest[meaning])
    for label, start, end in look_alikes:
        for hit in hits:
            # A longer phrase outweighs one that ends it: "pleural and pericardial effusions".
            outweighs = hit.start < start and end == hit.end
            if hit.label == label and start < hit.end and hit.start < end and not outweighs:
                hit.dropped = True
    return hits
