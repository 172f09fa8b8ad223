"""The scope of negation and uncertainty cues, which decides each mention's status."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise
from operator import itemgetter

from radscribe.text.labeler.clauses import LISTING, Hit, Part, Term
from radscribe.text.labeler.labels import NEGATIVE, POSITIVE, SUPPORT_DEVICES, UNCERTAIN
from radscribe.text.labeler.lexicon import CUES
from radscribe.text.labeler.phrases import Phrases

_SHORT_ANSWERS: Phrases[str] = Phrases(CUES.answers.items())
_OUTRANKING = (NEGATIVE, "hypothetical")


def assign_statuses(words: list[str], parts: list[Part]) -> None:
    """Set the status and cue of every hit in a sentence."""
    backward = []
    carried: Term | None = None
    for place, part in enumerate(parts):
        if carried and not _scope_continues(carried, parts, place):
            carried = None
        forward = []
        for cue in part.cues:
            if _points_back(words, part, cue):
                backward.append((place, cue))
            else:
                forward.append(cue)
        if carried or forward:
            carried = _scope_forward(part, carried, forward)
    for place, cue in backward:
        _scope_backward(words, parts, place, cue)
    for place, part in enumerate(parts):
        if part.joint == "colon":
            _apply_answer(words, parts, place)
        elif part.joint in ("or", "slash", "versus"):
            _mark_differential(parts, place)
        if part.has("mimics") or part.has("quoting"):
            _explain_away(words, parts, place)
    if "neither" in words and words[-2] in CUES.changes and {"has", "have"} & set(words[-4:]):
        for hit in (hit for part in parts for hit in part.hits):  # "neither ... has changed"
            hit.status, hit.cue = POSITIVE, None


def _apply(cue: Term, hit: Hit) -> None:
    if cue.kind == "removed" and hit.label != SUPPORT_DEVICES:
        return
    if cue.kind == "hypothetical":
        hit.dropped = True
    elif cue.kind == "retracted":
        hit.status, hit.cue = (POSITIVE, None) if hit.status == NEGATIVE else (NEGATIVE, cue.text)
    elif cue.kind == "recurred":
        if hit.status == NEGATIVE and not hit.statement:
            hit.status, hit.cue = POSITIVE, None
            if cue.name == "other_side":
                hit.remaining_side = "left" if "left" in cue.text.split() else "right"
    elif hit.statement and hit.status == NEGATIVE:
        if cue.name == "near" and cue.text == "not":  # "the heart size is not normal"
            hit.status, hit.cue = UNCERTAIN, cue.text
    else:
        hit.status, hit.cue = (UNCERTAIN if cue.kind == UNCERTAIN else NEGATIVE), cue.text


def _points_back(words: list[str], part: Part, cue: Term) -> bool:
    if cue.name != "either":
        return cue.name in ("after", "other_side")
    if cue.text == "?" and any(hit.end == cue.start for hit in part.hits):
        return True
    if any(hit.anchor >= cue.end for hit in part.hits):
        # "The tube has been removed revealing a pneumothorax", but "opacity is likely atelectasis".
        return cue.kind != UNCERTAIN and _is_predicate(part, cue)
    # In "opacity, likely due to overlap" the doubt is about the cause.
    return cue.kind != UNCERTAIN or cue.end == part.end or words[cue.end] in CUES.places


def _is_predicate(part: Part, cue: Term) -> bool:
    return any(hit.end <= cue.start for hit in part.hits) and not cue.text.startswith("unlikely")


def _scope_forward(part: Part, active: Term | None, cues: list[Term]) -> Term | None:
    """Apply the cue carried into `part` and its own. Return the one still open at its end."""
    steps: list[tuple[int, Term | Hit]] = [(term.start, term) for term in (*cues, *part.marks)]
    steps += [(hit.anchor, hit) for hit in part.hits]
    steps.sort(key=itemgetter(0))
    paused = False
    for position, step in steps:
        if isinstance(step, Hit):
            if active and not paused:
                _apply(active, step)
        elif step.kind != "words":
            # "No opacity to suggest pneumonia" denies both, and "if" outranks what follows it.
            outranked = active and step.kind == UNCERTAIN and active.kind in _OUTRANKING
            # "I cannot be sure that there is no effusion" doubts it.
            is_doubted = active and active.name == "question" and step.kind == NEGATIVE
            if not (outranked or (is_doubted and (active in cues or part.joint == "turn"))):
                active = step
            paused = False
        elif active and active.name == "question":
            # "Unclear whether the opacity is pneumonia" doubts the pneumonia, not the opacity.
            if step.text == "the" and position == active.end:
                paused = len(part.hits) > 1
            elif step.name == "links" or step.name.endswith("verbs"):
                paused = False
        elif active and position > active.end:
            if step.name == "links":
                paused = False
            elif step.name == "givens":
                paused = active.kind != "hypothetical"
            elif step.name == "causes" or step.name.endswith("verbs"):
                paused |= active.kind in (NEGATIVE, "removed") and active.text != "nor"
            elif step.text == "the" and active.name == "near":  # "does not obscure the tube"
                paused = True
    return active


def _scope_continues(cue: Term, parts: list[Part], place: int) -> bool:
    """Whether a cue still open at the end of the part before goes on into `parts[place]`."""
    part, before = parts[place], parts[place - 1]
    if part.joint == "colon":  # "no evidence of: ...", but not a template's next heading
        return not before.hits and before.joint != "turn"
    if part.joint == "turn":  # "if there is concern for fracture"
        opens_clause = cue.kind == "hypothetical" or cue.name == "question"
        return opens_clause and cue.end == before.end
    if part.joint == "with":  # "effusion, possibly with atelectasis"
        return cue.kind == UNCERTAIN and (cue.start, cue.end) == (before.start, before.end)
    if part.joint not in LISTING:
        return False
    if part.joint in ("or", "slash", "versus"):
        return True
    is_near = cue.name in ("near", "than") or cue.kind == "retracted"
    if is_near or (cue.kind == "hypothetical" and part.verb):
        return False
    if before.verb and before.verb.start > cue.start and cue.kind != UNCERTAIN:
        return False  # "no effusion is seen, ..." is complete
    if part.cues and part.cues[0].kind == UNCERTAIN and part.cues[0].start <= part.start + 1:
        return False  # "no effusion, possible atelectasis"
    if cue.kind == "removed":
        return not (part.verb or part.has("affirming"))
    if part.has("affirming") and not (cue.kind == UNCERTAIN and _closed_by_or(parts, place)):
        return False
    if _closed_by_or(parts, place):
        return True
    if any(hit.statement and hit.status == POSITIVE for hit in part.hits):
        return False  # "no effusion, enlarged heart"
    if _names_device(part) and not _names_device(before):
        return False  # "no pneumothorax, ET tube 4 cm above the carina"
    if part.verb:  # "no effusion and pneumothorax are seen", but "no effusion and edema is present"
        is_shared = part.verb.name == "plural_verbs" or before.joint == part.joint == "comma"
        return is_shared and not part.has("placing") and _ends_list(parts, place)
    return not part.has("placing")


def _names_device(part: Part) -> bool:
    return any(hit.label == SUPPORT_DEVICES for hit in part.hits)


def _closed_by_or(parts: list[Part], place: int) -> bool:
    for part, following in pairwise(parts[place:]):
        if part.verb or following.joint not in ("comma", "or", "versus", "slash"):
            return _has_nor(part)
        if following.joint != "comma" or _has_nor(part):
            return True
    return _has_nor(parts[-1])


def _has_nor(part: Part) -> bool:
    """True of "effusion nor pneumothorax is seen", but not of "edema is mild nor is it new"."""
    return any(c.text == "nor" and not (part.verb and part.verb.start < c.start) for c in part.cues)


def _ends_list(parts: list[Part], place: int) -> bool:
    return parts[place].joint == "and" or (place > 1 and parts[place - 1].joint == "comma")


def _scope_backward(words: list[str], parts: list[Part], place: int, cue: Term) -> None:
    part = parts[place]
    is_vague = cue.kind == UNCERTAIN and cue.text.endswith(tuple(CUES.vague))
    if (is_vague or cue.kind == "retracted") and part.has("aspects"):
        return  # "the cause of the effusion is unclear"
    if questions := [c.text for c in part.cues if c.name == "question" and c.end <= cue.start]:
        cue = replace(cue, kind=UNCERTAIN, text=questions[0])  # "unclear if it has resolved"
    reached, bare = _subjects(part, cue.start), False
    if cue.kind == "hypothetical" and not (reached and _is_unseen(words, part, reached[0])):
        return
    if not reached and place:
        # "The effusion, seen before, has resolved": the subject lies further back.
        opening = min(part.verb.start, cue.start) if part.verb else cue.start
        lead = words[part.start : opening]
        bare = all(word in CUES.subjectless or word.endswith("ly") for word in lead)
        if part.joint == "colon" or not (bare or (part.joint in ("with", "and") and part.verb)):
            return
        if bare:
            place = next((p for p in range(place - 1, -1, -1) if parts[p].hits), 0)
            reached = _subjects(parts[place], parts[place].end)
    for earlier in _listed_before(parts, place, cue, part.verb):
        reached += _subjects(earlier, earlier.end)
        place -= 1
    only_part = cue.kind != "removed" and (part.has("parts") or parts[place].has("parts"))
    for hit in reached:
        if only_part and hit.label == SUPPORT_DEVICES:
            continue
        # "No effusion is suspected" stays denied, unlike "no effusion, but it is possible".
        if hit.status != NEGATIVE or bare or cue.kind == "retracted" or hit.cue == "absence of":
            _apply(cue, hit)


def _is_unseen(words: list[str], part: Part, hit: Hit) -> bool:
    """True of "effusion cannot be assessed", but not of the size of one that is there."""
    lead = words[part.start : hit.start]
    is_definite = ("the" in lead and "of" not in lead) or "known" in lead
    is_described = part.has("placing") and hit.label in ("Airspace Opacity", "Lung Lesion")
    return not (is_definite or is_described or part.has("aspects") or part.has("parts"))


def _listed_before(parts: list[Part], place: int, cue: Term, verb: Term | None) -> Iterator[Part]:
    """The parts before `parts[place]` that share its predicate, nearest first."""
    plural = verb is not None and verb.name == "plural_verbs"
    listed = False
    for before, part in reversed(list(pairwise(parts[: place + 1]))):
        listed = listed or part.joint in ("and", "or", "slash")
        # A graded finding such as "mild edema" can share "have resolved" with the rest of a list,
        # but nobody grades a finding that is "not seen".
        apart = before.has("affirming") and not (plural and cue.name == "either")
        if part.joint == "with":
            shares = verb is not None and cue.kind == NEGATIVE
        elif part.joint == "comma":
            shares = listed and not apart
        elif part.joint == "and":
            shares = (plural or verb is None) and not (part.after_comma and apart)
        else:
            shares = part.joint in LISTING
        if not shares or before.verb or before.cues or _is_complete(before):
            return
        yield before


def _is_complete(part: Part) -> bool:
    """Whether it says something of its subject without a verb: "chest tube in place"."""
    affirmed_at = [mark.start for mark in part.marks if mark.name == "affirming"]
    is_affirmed = bool(part.hits) and any(at >= part.hits[-1].end for at in affirmed_at)
    return is_affirmed or any(hit.statement for hit in part.hits)


def _subjects(part: Part, before: int) -> list[Hit]:
    """The hits up to `before`, without landmarks such as the tube in "air around the tube"."""
    hits = [hit for hit in part.hits if hit.anchor < before]
    for mark in part.marks:
        if len(hits) > 1 and mark.name == "givens" and mark.start >= hits[0].end:
            return [hit for hit in hits if hit.anchor < mark.start]
    return hits


def _explain_away(words: list[str], parts: list[Part], place: int) -> None:
    """Deny what turns out to be something else: "the nodule is a nipple shadow"."""
    part = parts[place]
    hedges = [cue for cue in part.cues if cue.kind == UNCERTAIN]
    for link in (*(mark for mark in part.marks if mark.name == "identifying"), *hedges):
        at = link.end
        while words[at] in CUES.before_mimics or words[at].endswith("ly"):
            at += 1
        subjects = _subjects(part, link.start)
        if not subjects and place and part.start == link.start and part.joint in ("comma", "turn"):
            subjects = parts[place - 1].hits
        if not subjects or subjects[-1].label == SUPPORT_DEVICES:
            continue
        subject = subjects[-1]
        is_mimic = any(m.name == "mimics" and link.end <= m.start <= at for m in part.marks)
        is_quoted = any(m.name == "quoting" and m.start < subject.start for m in part.marks)
        is_other = any(hit.start == at and hit.label != subject.label for hit in part.hits)
        if (is_mimic or (is_quoted and is_other)) and subject.status != NEGATIVE:
            is_hedged = any(subject.end <= cue.start < at for cue in hedges)
            subject.status = UNCERTAIN if is_hedged else NEGATIVE
            subject.cue = " ".join(words[link.start : link.end])


def _apply_answer(words: list[str], parts: list[Part], place: int) -> None:
    """Give the findings that name a form's field the status of its answer: "Pneumothorax: none"."""
    answer, heading = parts[place], parts[place - 1]
    hits = [hit for hit in heading.hits if not hit.statement]
    if not hits or heading.cues or set(words[hits[-1].end : heading.end]) - CUES.field_words:
        return
    if heading.verb and heading.verb.start > heading.start:  # "is there an effusion" is a heading
        return
    joints = {"and", "or", "slash"}
    while place > 1 and parts[place - 1].joint in joints and not parts[place - 2].verb:
        joints.add("comma")
        place -= 1
        hits += [hit for hit in parts[place - 1].hits if not hit.statement]
    cue = next((cue for cue in answer.cues if cue.start <= answer.start + 2), None)
    is_empty = answer.start >= answer.end
    if short := _short_answer(words, heading.end + 1, answer):
        cue, is_empty = (None if short.kind == POSITIVE else short), short.kind == "unanswered"
    for hit in hits:
        if is_empty or any(own.label == hit.label for own in answer.hits):
            hit.dropped = True
        elif cue and not (answer.hits and cue.kind == UNCERTAIN):
            _apply(cue, hit)


def _short_answer(words: list[str], start: int, answer: Part) -> Term | None:
    """An answer such as "N" or "0", which has its meaning only when it is the whole answer."""
    for first, last, kinds in _SHORT_ANSWERS.longest(words, start, len(words))[:1]:
        if first == start and last >= answer.end:
            return Term(first, last, kinds[0], "answer", " ".join(words[first:last]))
    return None


def _mark_differential(parts: list[Part], place: int) -> None:
    """Make each alternative of a differential diagnosis uncertain: "atelectasis or pneumonia"."""
    part, before = parts[place], parts[place - 1]
    for earlier in reversed(parts[:place]):
        if earlier.has("unchanged") and not earlier.has("links"):
            return
        if earlier.joint not in LISTING or earlier.has("links"):
            break
    left = before.hits[-1] if before.hits else None
    right = part.hits[0] if part.hits else None
    if left and before.verb and before.verb.start > left.anchor:
        left = None
    if part.joint == "versus":
        choices = [hit for hit in (left, right) if hit]
    elif left and right:
        choices = [left, right]
    else:
        choices = [left] if left and left.end == before.end and part.joint == "or" else []
    if left and right and left.label == right.label:
        return
    if left in choices and before.joint == "comma" and place > 1 and before.end - before.start == 1:
        earlier = parts[place - 2]  # the list may be longer: "atelectasis, scar or pneumonia"
        if earlier.has("links") or part.after_comma:
            choices += [hit for hit in earlier.hits if hit.end == earlier.end]
    for hit in choices:
        if hit.status == POSITIVE and hit.label != SUPPORT_DEVICES:
            hit.status, hit.cue = UNCERTAIN, "/" if part.joint == "slash" else part.joint
