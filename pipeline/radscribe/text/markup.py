"""Reads HL7 escapes, HTML, Markdown and RTF as the text that they would show."""

import html
import re

_BLOCKS = "br|p|div|li|ul|ol|dl|dt|tr|table|h[1-6]|hr|pre|section|blockquote|paragraph|item"
_INLINE = "b|i|u|em|strong|span|font|a|sup|sub|small|mark|code|content|o:p"
_INLINE += "|html|head|meta|body|tbody|thead"
_ATTRIBUTES = r"(?:\s+[\w:-]+\s*=[^<>]{0,500})?\s*/?>"
_SEPARATORS = {"line": "\n", "space": " ", "cell": ": "}  # A table's row reads as a form's field.
_HL7_DELIMITERS = {"F": "|", "S": "^", "T": "&", "R": " ", "E": "\\"}

_MARKUP = re.compile(
    "|".join(
        [
            # A tilde is HL7's repetition, unless it means "about", as in "~3 cm".
            r"(?P<line>\\\.(?:br|sp|ce) ?\d*\\|\\X(?:0D0A|0D|0A)\\(?:\\X0A\\)?|(?:\\r)?\\n"
            r"|_x000D_\n?|~(?! ?\d(?![.)] ))|</li>\s*<li>|</tr>\s*<tr>"
            rf"|(?i:</?(?:{_BLOCKS}){_ATTRIBUTES})(?:[ \t]*\r?\n)?)",
            rf"(?P<cell>(?i:</(?:td|th)>\s*<td{_ATTRIBUTES}))",
            rf"(?P<space>\\\.(?:in|ti|sk|fi|nf) ?[+-]?\d*\\|(?i:</?(?:td|th|dd){_ATTRIBUTES}))",
            r"\\(?P<delimiter>[FSTRE])\\",
            r"\\X(?P<hex>(?:[0-9A-Fa-f]{2}){1,8})\\",
            r"(?P<entity>&#?\w{2,8};)",
            r"(?<![\w*])(?P<mark>\*{1,3}|_{1,2}|`)(?P<emphasised>[^\s*_`](?:[^*_`\n]{0,300}[^\s*_`])?)"
            r"(?P=mark)(?![*_])",
            # One "#" may mean a fracture, as in "# left clavicle".
            r"\\[HN]\\|^#{2,6} |^# (?=[A-Z]\w+:?\s*$)|<!--[^>]{0,2000}-->",
            rf"(?i:<!doctype[^>]{{0,200}}>|</?(?:{_INLINE}){_ATTRIBUTES})",
            r"(?i:<(?P<hidden>title|style|script)\b[^<]*+</(?P=hidden)>)",
        ]
    ),
    re.MULTILINE,
)
_RTF = re.compile(
    r"\{\\(?:\*|fonttbl|colortbl|stylesheet|info)(?:[^{}]|\{[^{}]*+\})*+\}"
    r"|(?P<line>\\(?:par|line|row)\b ?)|(?P<space>\\(?:tab|cell)\b ?|\\~)|\\'(?P<hex>[0-9a-f]{2})"
    r"|\\[a-z]+-?\d* ?|[{}\r\n]"
)
_MAY_BE_MARKED = re.compile(r"[\\<~&*_`#]")


def plain_text(text: str, keep_offsets: bool = False) -> str:
    """With `keep_offsets`, spaces fill the room that the markup took."""
    if not _MAY_BE_MARKED.search(text):
        return text

    def replace(found: re.Match[str]) -> str:
        shown = _shown(found)
        if not keep_offsets:
            return shown
        lead = len(found.groupdict().get("mark") or "")
        return (" " * lead + shown).ljust(len(found[0]))

    return (_RTF if text.lstrip().startswith("{\\rtf") else _MARKUP).sub(replace, text)


def _shown(found: re.Match[str]) -> str:
    match found.lastgroup:
        case "delimiter":
            return _HL7_DELIMITERS[found["delimiter"]]
        case "hex":
            return bytes.fromhex(found["hex"]).decode("cp1252", "replace")
        case "entity":
            return html.unescape(found[0]).replace("\xa0", " ")
        case "emphasised":
            return found["emphasised"]
    return _SEPARATORS.get(found.lastgroup or "", "")
