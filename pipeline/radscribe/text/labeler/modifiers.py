"""Attaches a side, a zone and a severity to each mention."""

from itertools import pairwise

from radscribe.text.labeler.clauses import Hit, Part, Term
from radscribe.text.labeler.phrases import Phrases
from radscribe.text.vocabulary import load

# A modifier's first word, the word after its last, and its (attribute, value) pairs.
_Modifier = tuple[int, int, list[tuple[str, str]]]

_VOCABULARY = load("labeler/vocabulary/modifiers.toml")
_MODIFIERS: Phrases[tuple[str, str]] = Phrases(
    ((attribute, value), phrases)
    for attribute in ("side", "zone", "severity")
    for value, phrases in getattr(_VOCABULARY, attribute).items()
)
_MODIFIERS.add_all(_VOCABULARY.neutral, ("neutral", ""))
_INDEPENDENT = frozenset(_VOCABULARY.independent + _VOCABULARY.midline)
_SEVERITIES = ("mild", "moderate", "severe")


def attach(words: list[str], parts: list[Part]) -> None:
    found = _MODIFIERS.longest(words, 0, len(words))
    if not found:
        return
    owned: dict[Hit, list[_Modifier]] = {hit: [] for part in parts for hit in part.hits}
    for place, part in enumerate(parts):
        modifiers = [m for m in found if part.start <= m[0] < part.end]
        if part.hits:
            for modifier in modifiers:
                for hit in _owners(part, modifier):
                    owned[hit].append(modifier)
        elif modifiers and _has_only_modifiers(words, part, modifiers):
            for hit in _owners_in_other_parts(words, parts, place):
                owned[hit] += modifiers
    for hit, modifiers in owned.items():
        if hit.statement:  # its subject may lie in another part than its state
            modifiers += [m for m in found if hit.start <= m[0] < hit.end]
        _combine(hit, modifiers)
        if hit.remaining_side:
            hit.side, hit.zone, hit.severity = hit.remaining_side, None, None
        if hit.label in _VOCABULARY.midline:
            hit.side = hit.zone = None
    _share_locations(parts, owned)


def _owners(part: Part, modifier: _Modifier) -> list[Hit]:
    """The mentions that a modifier describes: the next one, or else the one before it."""
    at = modifier[0]
    if len(part.hits) == 1:
        return part.hits
    if inside := [hit for hit in part.hits if hit.start <= at < hit.end]:
        return inside
    before = [hit for hit in part.hits if hit.end <= at]
    after = [hit for hit in part.hits if hit.start > at]
    if before and after:
        turns = [t for t in (*part.cues, *part.marks) if _starts_phrase(t)]
        if any(modifier[1] <= term.start < after[0].start for term in turns):
            after = []
    if after:
        return [hit for hit in after if hit.start == after[0].start]
    return [hit for hit in before if hit.end == before[-1].end]


def _starts_phrase(term: Term) -> bool:
    return term.name not in ("placing", "affirming") or term.text in ("a", "an", "the")


def _has_only_modifiers(words: list[str], part: Part, modifiers: list[_Modifier]) -> bool:
    """Whether a part holds only modifiers, as "small left" in "small left and large right ..."."""
    covered = {i for first, last, _ in modifiers for i in range(first, last)}
    return all(i in covered or words[i] in _VOCABULARY.fillers for i in range(part.start, part.end))


def _owners_in_other_parts(words: list[str], parts: list[Part], place: int) -> list[Hit]:
    before = next((part for part in reversed(parts[:place]) if part.hits), None)
    after = next((part for part in parts[place + 1 :] if part.hits), None)
    if before and after:
        following = parts[place + 1]
        unfinished = words[parts[place].end - 1] not in _VOCABULARY.fillers
        leads_on = following.joint == "colon" or (
            unfinished
            and following.joint in ("and", "or", "slash")
            and not following.after_comma
            and not (following.hits and following.hits[0].start == following.start)
        )
        if parts[place].joint == "colon" or not leads_on:
            after = None
    return after.hits[:1] if after else before.hits[-1:] if before else []


def _combine(hit: Hit, modifiers: list[_Modifier]) -> None:
    values: dict[str, set[str]] = {}
    for _, _, pairs in modifiers:
        for attribute, value in pairs:
            values.setdefault(attribute, set()).add(value)
    if sides := values.get("side"):
        sides.discard("both")  # a plural such as "lower lobes" yields to a side that is named
        hit.side = sides.pop() if len(sides) == 1 else "bilateral"
    if len(values.get("zone", ())) == 1:
        hit.zone = values["zone"].pop()
    if "severity" in values:
        hit.severity = max(values["severity"], key=_SEVERITIES.index)


def _share_locations(parts: list[Part], owned: dict[Hit, list[_Modifier]]) -> None:
    """Copy a side and zone to a related mention: "left opacity, likely scar" has a left scar."""
    pairs = list(pairwise((part, hit) for part in parts for hit in part.hits))
    for (left_part, left), (part, hit) in pairs:
        bare = hit.start == part.start
        if part is left_part:
            shares = not any(cue.kind == "negative" for cue in part.cues if cue.start >= left.end)
        else:
            explains = part.has("links") or any(cue.kind == "uncertain" for cue in part.cues)
            shares = explains or part.joint in ("or", "slash", "versus")
            shares = shares or (bare and part.joint == "and" and not part.verb)
        if shares:
            _copy_location(left, hit)
    for (left_part, left), (part, hit) in reversed(pairs):
        listed = part.joint in ("and", "or", "slash", "versus") and left.end == left_part.end
        adjacent = part is left_part and left.end >= hit.start
        follows = owned[hit] and all(m[0] >= hit.end for m in owned[hit])
        if adjacent or (part is not left_part and listed and follows and not part.after_comma):
            _copy_location(hit, left)


def _copy_location(source: Hit, target: Hit) -> None:
    if target.label != source.label and {target.label, source.label} & _INDEPENDENT:
        return
    if target.side in (None, source.side):
        target.side = source.side
        if target.zone is None and target.label not in _VOCABULARY.pleural:
            target.zone = source.zone
