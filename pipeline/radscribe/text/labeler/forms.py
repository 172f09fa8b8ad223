"""Tick boxes, signs and one-word answers, rewritten in the notation that the rules read.

Every rewrite keeps the text's length, so that a mention's offsets still refer to the report.
"""

import re
from itertools import pairwise

from radscribe.text.labeler.lexicon import NOTATION, DiseasePhrases
from radscribe.text.labeler.phrases import TOKEN

_EMPTY_BOX, _TICKED_BOX = "\u2610", "\u2612"


def rewrite(sentence: str, diseases: DiseasePhrases) -> str:
    """A lower-case sentence in which each field of a form reads "finding: answer"."""
    if not NOTATION.hint.search(sentence):
        return sentence
    sentence = NOTATION.prompt.sub(lambda prompt: " " * len(prompt[0]), sentence)
    sentence = NOTATION.plus_minus.sub(lambda sign: ",?".ljust(len(sign[0])), sentence)
    sentence = NOTATION.sign.sub(lambda sign: "neg" if sign[0] == "-ve" else "pos", sentence)
    if {"+", "-"} <= set(NOTATION.signed_item.findall(sentence)):
        boxes = {"-": _EMPTY_BOX, "+": _TICKED_BOX}
        sentence = NOTATION.signed_item.sub(lambda sign: boxes[sign[0]], sentence)
    if NOTATION.box.search(sentence):
        sentence = _read_lines_of_boxes(sentence, diseases)
    return NOTATION.leader.sub(lambda field: _with_colon(field, diseases), sentence)


def _with_colon(field: re.Match[str], diseases: DiseasePhrases) -> str:
    """Put a colon for whatever leads to an answer, as in "Pneumothorax ..... no"."""
    text, leader, end = field.string, field["leader"], field.end()
    # "Cardiomegaly - no" may be wrapped before "edema", unless the next line is a field too.
    may_wrap = field["answer"] == "no" and not leader.strip(" -")
    if may_wrap and not (text.startswith(",", end) or NOTATION.next_field.match(text, end)):
        return field[0]
    words = TOKEN.findall(text, max(field.start() - 60, 0), field.start())
    if leader == " " and not any(last == len(words) for _, last, _ in diseases.every(words)):
        return field[0]
    return ":".ljust(len(leader)) + field["answer"]


def _read_lines_of_boxes(sentence: str, diseases: DiseasePhrases) -> str:
    """A line with boxes and a finding stands alone. One with only options continues its field."""
    text, ends = "", False
    for line in sentence.split("\n"):
        stands_alone = bool(NOTATION.box.search(line) and diseases.every(TOKEN.findall(line)))
        text += (";" if stands_alone or ends else "\n") + _read_boxes(line, diseases)
        ends = stands_alone
    return text[1:]


def _read_boxes(line: str, diseases: DiseasePhrases) -> str:
    """Deny the findings that are not ticked, and erase the options that are not."""
    boxes = list(NOTATION.box.finditer(line))
    if not boxes:
        return line
    before, after = line[: boxes[0].start()], line[boxes[-1].end() :].strip(" \t\r|")
    boxes_follow = any(map(str.isalpha, before)) and after[:1] in ("", ",")
    if boxes_follow:
        # In "Effusion: yes [x] no [ ]", the first box belongs to "yes" alone.
        edges = [_first_option(before, diseases), *(box.end() for box in boxes)]
    else:
        edges = [*(box.start() for box in boxes), len(line)]
    letters = list(line)
    for box, (start, end) in zip(boxes, pairwise(edges), strict=True):
        words = TOKEN.findall(line[start : box.start()] + " " + line[box.end() : end])
        is_finding = bool(diseases.every(words))
        mark = _EMPTY_BOX if box["empty"] else "neg" if box["minus"] else ""
        letters[box.start() : box.end()] = mark.ljust(len(box[0]))
        if mark and (not is_finding or NOTATION.normal.intersection(words)):
            if words:
                letters[start:end] = " " * (end - start)
            if start == edges[0] and words and before.strip() and ":" not in before:
                letters[start] = ":"
        elif is_finding:
            for edge in (start - 1, end) if boxes_follow else (start - 1, end - 1):
                if 0 <= edge < len(line) and letters[edge] in " \t,":
                    letters[edge] = ";"
            if not mark:
                letters[box.start()] = "y" if boxes_follow and words[-1] == ":" else ";"
    return "".join(letters)


def _first_option(text: str, diseases: DiseasePhrases) -> int:
    """Where the option starts that ends `text`, or 0 if all of `text` is a finding."""
    tokens = list(TOKEN.finditer(text))
    words = [token[0] for token in tokens]
    if ":" in words[:-1]:
        return text.rindex(":") + 1
    is_answer = len(words) > 1 and words[-1] in NOTATION.answer
    return tokens[-2].end() if is_answer and diseases.every(words) else 0
