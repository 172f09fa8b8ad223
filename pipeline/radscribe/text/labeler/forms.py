"""Tick boxes, signs and one-word answers, rewritten in the notation that the rules read.

Every rewrite keeps the text's length, so that a mention's offsets still refer to the report.
"""

import re
from itertools import pairwise

from radscribe.text.labeler.lexicon import DiseasePhrases
from radscribe.text.labeler.phrases import ANSWER, ANSWERS, TOKEN

_MARK = re.compile(
    r"(?:or\s+|/ ?)(?:without|w/o)|minus|[\u00b1+\[(|?\t\u2610-\u2612\u2713-\u2718.-]"
)
_ANSWERS = tuple(f" {answer}" for answer in ANSWERS)
_ANSWER_IN_LIST = re.compile(rf" {ANSWER}[ \r]*[,\n]")

# A cross means "ticked" inside a box, and "no" by itself.
_BOX = re.compile(
    r"(?P<empty>\[ {0,3}\]|\( {1,3}\)|[\u2610\u2717\u2718])|(?P<minus>\( ?- ?\)|\[-\])"
    r"|[\[(] ?[x+\u2713\u2714\u2717\u2718] ?[\])]|[\u2611\u2612\u2713\u2714]"
)
_PROMPT = re.compile(r"[(\[]? ?\by(?:es)? ?/ ?no?\b ?[)\]]?")
# "Effusion +/- atelectasis" doubts only the second.
_PLUS_MINUS = re.compile(
    r"(?:\+/-|\u00b1\s|\bw(?:ith|/)(?:\s+(?:and/)?or\s+| ?/ ?)(?:without|w/o)|\bplus\s+or\s+minus)"
    r"(?=\s*[a-z])"
)
_SIGN = re.compile(r"(?<![a-z])[-+]ve\b")
# A sign that touches its finding: "+effusion, -pneumothorax". Alone, "-" is a list's bullet.
_SIGNED_ITEM = re.compile(r"(?<![^\s,:])[-+](?=[a-z])")
_LEADER = re.compile(
    rf"(?<=[a-z)])(?P<leader>[-. \t|?>(\[]{{1,80}}+(?:(?<=\?)\s{{1,9}}+)?)"
    rf"(?P<answer>{ANSWER})(?=[ \t|)\]]*(?:[,\r\n]|$))"
)
_ENDS_IN_ANSWER = re.compile(rf"\s*(?:$|[^\n]{{1,80}}\b{ANSWER}[ \t|\r]*(?:\n|$))")
_NORMAL = frozenset(["no", "not", "nil", "without", "normal", "unremarkable", "absent", "clear"])


def may_be_form(sentence: str) -> bool:
    """A quick test that lets ordinary prose skip `rewrite`."""
    if _MARK.search(sentence) or sentence.rstrip().endswith(_ANSWERS):
        return True
    return ("," in sentence or "\n" in sentence) and bool(_ANSWER_IN_LIST.search(sentence))


def rewrite(sentence: str, diseases: DiseasePhrases) -> str:
    """A lower-case sentence in which each field of a form reads "finding: answer"."""
    sentence = _PROMPT.sub(lambda prompt: " " * len(prompt[0]), sentence)
    sentence = _PLUS_MINUS.sub(lambda sign: ",?".ljust(len(sign[0])), sentence)
    sentence = _SIGN.sub(lambda sign: "neg" if sign[0] == "-ve" else "pos", sentence)
    if {"+", "-"} <= set(_SIGNED_ITEM.findall(sentence)):
        sentence = _SIGNED_ITEM.sub(lambda sign: "\u2610" if sign[0] == "-" else "\u2612", sentence)
    if _BOX.search(sentence):
        sentence = _read_lines_of_boxes(sentence, diseases)
    return _LEADER.sub(lambda field: _with_colon(field, diseases), sentence)


def _with_colon(field: re.Match[str], diseases: DiseasePhrases) -> str:
    """Put a colon for whatever leads to an answer, as in "Pneumothorax ..... no"."""
    text, leader = field.string, field["leader"]
    # "Cardiomegaly - no" may be wrapped before "edema", unless the next line is a field too.
    wrapped = field["answer"] == "no" and not (
        leader.strip(" -") or text[field.end() :].startswith(",")
    )
    if wrapped and not _ENDS_IN_ANSWER.match(text, field.end()):
        return field[0]
    words = TOKEN.findall(text, max(field.start() - 60, 0), field.start())
    if leader == " " and not any(end == len(words) for _, end, _ in diseases.every(words)):
        return field[0]
    return ":".ljust(len(leader)) + field["answer"]


def _read_lines_of_boxes(sentence: str, diseases: DiseasePhrases) -> str:
    """A line with boxes and a finding stands alone. One with only options continues its field."""
    text, ends = "", False
    for line in sentence.split("\n"):
        stands_alone = bool(_BOX.search(line) and diseases.every(TOKEN.findall(line)))
        text += (";" if stands_alone or ends else "\n") + _read_boxes(line, diseases)
        ends = stands_alone
    return text[1:]


def _read_boxes(line: str, diseases: DiseasePhrases) -> str:
    """Deny the findings that are not ticked, and erase the options that are not."""
    boxes = list(_BOX.finditer(line))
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
        mark = "\u2610" if box["empty"] else "neg" if box["minus"] else ""
        letters[box.start() : box.end()] = mark.ljust(len(box[0]))
        if mark and (not is_finding or _NORMAL.intersection(words)):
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
    is_answer = len(words) > 1 and re.fullmatch(ANSWER, words[-1])
    return tokens[-2].end() if is_answer and diseases.every(words) else 0
