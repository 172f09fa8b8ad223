"""Tells a line break that ends a statement from one that only wraps a sentence."""

import re
from itertools import pairwise

from radscribe.text.labeler.lexicon import ROLES, DiseasePhrases, Unmention
from radscribe.text.labeler.phrases import TOKEN
from radscribe.text.vocabulary import load

LINE_WORDS = load("labeler/vocabulary/lines.toml")
_CAN_END = LINE_WORDS.last_words | LINE_WORDS.predicates | LINE_WORDS.places
_LINE = re.compile(r"\S(?:[^\n]*\S)?")
_BULLET = re.compile(r"-\s*")
# How many words on each side of a break are looked at.
_CONTEXT = 8


def mark_ends(lowered: str, original: str, diseases: DiseasePhrases) -> str:
    """`lowered` with a semicolon in place of each line break that ends a statement."""
    lines = list(_LINE.finditer(lowered))
    line_words = [TOKEN.findall(line[0]) for line in lines]
    letters = list(lowered)
    tail: list[str] = []
    in_denied_list = False
    for place, (above, below) in enumerate(pairwise(lines)):
        tail = (tail + line_words[place])[-_CONTEXT:]
        head = [word for words in line_words[place + 1 : place + 5] for word in words][:_CONTEXT]
        if not tail or not head:
            continue
        gap = lowered[above.end() : below.start()]
        new_paragraph = gap.count("\n") > 1
        opens_list = _opens_denied_list(tail)
        in_denied_list = opens_list or (in_denied_list and not new_paragraph)
        if in_denied_list and _is_list_item(line_words[place + 1], diseases):
            if bullet := _BULLET.match(below[0]):
                letters[below.start()] = " " if opens_list else ","
                letters[below.start() + 1 : below.start() + bullet.end()] = " " * (bullet.end() - 1)
            continue
        capital = _starts_sentence(original[slice(*above.span())], original[slice(*below.span())])
        capital = capital and head[0] not in LINE_WORDS.eponyms
        is_field = ":" in line_words[place + 1][:4]
        if _ends_statement(tail, head, capital or new_paragraph, is_field, diseases):
            letters[above.end()] = ";"
            tail, in_denied_list = [], False
    return "".join(letters)


def is_unfinished(words: list[str]) -> bool:
    """Whether a line's last word needs another after it, as "no", "of" and "pleural" do."""
    last = words[-1]
    if last in LINE_WORDS.places:
        return not LINE_WORDS.place_at_end.search(" ".join(words))
    if last in LINE_WORDS.predicates:
        has_verb = LINE_WORDS.verb_before_end.search(" ".join(words))
        return not has_verb and (len(words) == 1 or is_unfinished(words[:-1]))
    if last in LINE_WORDS.last_words:
        return False
    is_joint = last in LINE_WORDS.never_last or last in ",/&"
    return is_joint or bool(LINE_WORDS.adjective.fullmatch(last))


def _starts_sentence(above: str, below: str) -> bool:
    """Whether `below` opens with a capital that neither an acronym nor title case explains."""
    first = below.split(maxsplit=1)[0]
    words = above.split()
    return first[0].isupper() and first[1:2].islower() and (len(words) == 1 or words[-1].islower())


def _opens_denied_list(tail: list[str]) -> bool:
    """Whether a line such as "No evidence of:" denies the lines under it."""
    if len(tail) < 2 or tail[-1] != ":" or tail[-2] not in LINE_WORDS.list_openers:
        return False
    cues = ROLES.longest(tail, 0, len(tail) - 1)
    return any(("negative", "before") in roles for _, _, roles in cues)


def _is_list_item(words: list[str], diseases: DiseasePhrases) -> bool:
    """Whether a line holds a finding's name and at most one word before it."""
    words = [word for word in words if word != "-"]
    graded = bool(words) and words[0] in LINE_WORDS.graded
    spans = diseases.every(words)
    return not graded and any(start <= 1 and end == len(words) for start, end, _ in spans)


def _ends_statement(
    tail: list[str], head: list[str], is_set_apart: bool, is_field: bool, diseases: DiseasePhrases
) -> bool:
    """`tail` is the words before a line break, and `head` those after it."""
    if head[0] in LINE_WORDS.never_first or head[0] in ",:/&=":
        return False
    if tail[-1] == ":":
        return is_field
    if not (is_set_apart or ":" in tail[-3:]) and (
        is_unfinished(tail) or (head[0] in LINE_WORDS.seldom_first and not is_field)
    ):
        return False  # the commonest case, settled before any phrase is looked up
    words, cut = [*tail, *head, "."], len(tail)
    found = diseases.every(words)
    cues = ROLES.longest(words, 0, len(words))
    if any(start < cut < end for start, end, _ in (*found, *cues)):
        return False
    names = [(start, end, meaning) for start, end, meaning in found if end <= cut]
    answered = ":" in tail[-3:-1] and any(words[end] == ":" for _, end, _ in names)
    if answered and tail[-2] == ":" and (is_set_apart or is_field or tail[-1] != "no"):
        return True
    may_end = is_set_apart and (answered or tail[-1] in LINE_WORDS.places)
    if is_unfinished(tail) and not may_end:
        return False
    mentions = [start for start, _, m in found if start >= cut and not isinstance(m, Unmention)]
    if not mentions and any(
        start == cut and role.name in ("after", "either") for start, _, rs in cues for role in rs
    ):
        return False  # the next line is this one's predicate: "not seen"
    if is_set_apart or is_field:
        return True
    # With no capital to go by, both lines must be able to stand alone.
    is_named = any(end == cut and isinstance(meaning, str) for _, end, meaning in names)
    is_complete = is_named or tail[-1] in _CAN_END
    if not is_complete or head[0] in LINE_WORDS.seldom_first:
        return False
    labels_above = {meaning for _, end, meaning in names if end == cut}
    if any(start == cut and meaning in labels_above for start, _, meaning in found):
        return False  # one name in two parts: "Swan-Ganz / catheter"
    if head[0] in LINE_WORDS.statement_openers:
        return True
    # "No effusion / pneumothorax or edema" is one list that lacks a comma.
    is_list = cut in mentions and "or" in head[:4]
    lead = words[cut : mentions[0]] if mentions else []
    return bool(mentions) and not is_list and LINE_WORDS.never_first.isdisjoint(lead)
