"""Findings written as a subject and a state: "heart size and mediastinum are normal"."""

from radscribe.text.labeler.clauses import Hit, Part
from radscribe.text.labeler.labels import NEGATIVE, POSITIVE
from radscribe.text.labeler.lexicon import CUES, STATEMENTS, Statement

# A state's first word, the word after its last, and its status.
_State = tuple[int, int, str]


def complete(words: list[str], parts: list[Part]) -> None:
    """Extend each subject's span to include its state, and drop the subjects that have none."""
    moved = []
    for place, part in enumerate(parts):
        for hit in [hit for hit in part.hits if hit.statement]:
            part.hits.remove(hit)
            found = _Search(words, parts, hit).state(place)
            if found is None:
                hit.dropped = True
                continue
            home, (start, end, hit.status) = found
            hit.anchor, hit.start, hit.end = start, min(start, hit.start), max(end, hit.end)
            if hit.status != POSITIVE:
                hit.cue = " ".join(words[start:end])
            moved.append((home, hit))
    for home, hit in moved:  # a hit belongs with its state, where the cues that matter are
        home.hits.append(hit)
        home.hits.sort(key=lambda hit: hit.anchor)


class _Search:
    """Looks for one subject's state, first in its own part and then in the neighbouring ones."""

    def __init__(self, words: list[str], parts: list[Part], hit: Hit) -> None:
        assert hit.statement is not None
        self.words, self.parts, self.hit = words, parts, hit
        self.statement: Statement = hit.statement

    def state(self, place: int) -> tuple[Part, _State] | None:
        part, hit = self.parts[place], self.hit
        for state in self._states(hit.end, part.end):
            if self._joined(hit.end, state[0]) or self._follows_verb(part, hit.end, state):
                return part, state
        for state in reversed(self._states(part.start, hit.start)):
            if self._joined(state[1], hit.start):
                return part, state
        return self._measured(place) or self._in_later_part(place) or self._in_earlier_part(place)

    def _measured(self, place: int) -> tuple[Part, _State] | None:
        """A state given as a number: "61%", "0.61", "17/28" or "more than 50%"."""
        start = self.hit.end
        measured = STATEMENTS.ratio.match(" ".join(self.words[start:]))
        if not measured or self.words[start - 1] not in self.statement.ratios:
            return None
        value = float(measured["value"])
        value /= float(measured["of"] or (100 if value > 1 else 1))
        is_large = value >= 0.5 if measured["over"] else value > 0.5 and not measured["under"]
        state = start, start + len(measured[0].split()), POSITIVE if is_large else NEGATIVE
        # Near the limit, the radiologist's own verdict counts: "52%, within normal limits".
        return (0.5 < value <= 0.55 and self._in_later_part(place)) or (self.parts[place], state)

    def _in_later_part(self, place: int) -> tuple[Part, _State] | None:
        listing = self.parts[place].verb is None
        for part in self.parts[place + 1 :]:
            for state in self._states(part.start, part.end):
                rest = self.words[state[1] : min(state[1] + 1, part.end)]
                # In "stable heart size and enlarged hila", the state has a noun of its own.
                stands_alone = not rest or rest[0] in CUES.after_state
                opens_part = self._joined(part.start, state[0])
                if opens_part and (stands_alone or self._answers(part, state)):
                    return part, state
                if listing and part.joint in ("and", "comma", "slash", "or"):
                    plural = part.verb is not None and part.verb.name == "plural_verbs"
                    if plural and self._follows_verb(part, part.start, state):
                        return part, state
                    if state[2] != POSITIVE and stands_alone:
                        return part, state
            ends_list = part.verb or not listing or part.joint in ("with", "turn")
            if ends_list and not self._joined(part.start, part.end):
                break
        return None

    def _answers(self, part: Part, state: _State) -> bool:
        """Whether a state describes the heading before it, unlike "mediastinum: enlarged heart"."""
        _, end, status = state
        has_no_noun = self.words[end] in CUES.after_answer or self._joined(end, part.end)
        return part.joint == "colon" and (status == NEGATIVE or has_no_noun)

    def _in_earlier_part(self, place: int) -> tuple[Part, _State] | None:
        """The state leads a list: "normal heart size and mediastinal contours"."""
        part = self.parts[place]
        if part.verb or self.words[part.start : self.hit.start] not in ([], ["the"]):
            return None
        while place and self.parts[place].joint in ("and", "comma", "or", "slash"):
            place -= 1
            part = self.parts[place]
            for state in self._states(part.start, part.end):
                if state[1] < part.end and self._joined(part.start, state[0]):
                    noun = self.words[state[1]] == "of"
                    return (part, state) if noun or state[2] != POSITIVE else None
            if part.verb:
                break
        return None

    def _states(self, start: int, end: int) -> list[_State]:
        found = self.statement.states.longest(self.words, start, end)
        return [(first, last, statuses[0]) for first, last, statuses in found]

    def _follows_verb(self, part: Part, start: int, state: _State) -> bool:
        verb, at = part.verb, state[0]
        return verb is not None and start <= verb.start < at and self._joined(verb.end, at)

    def _joined(self, start: int, end: int) -> bool:
        return all(w in self.statement.fillers or w.endswith("ly") for w in self.words[start:end])
