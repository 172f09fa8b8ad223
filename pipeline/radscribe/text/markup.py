"""Reads HL7 escapes, HTML, Markdown and RTF as the text that they would show."""

import html
import re

from radscribe.text.vocabulary import load

_MARKUP = load("markup.toml")


def plain_text(text: str, keep_offsets: bool = False) -> str:
    """With `keep_offsets`, spaces fill the room that the markup took."""
    if not _MARKUP.hint.search(text):
        return text

    def replace(markup: re.Match[str]) -> str:
        shown = _shown(markup)
        if not keep_offsets:
            return shown
        lead = len(markup.groupdict().get("mark") or "")
        return (" " * lead + shown).ljust(len(markup[0]))

    is_rtf = text.lstrip().startswith("{\\rtf")
    return (_MARKUP.rtf if is_rtf else _MARKUP.hl7_html_or_markdown).sub(replace, text)


def _shown(markup: re.Match[str]) -> str:
    match markup.lastgroup:
        case "delimiter":
            return _MARKUP.hl7_delimiters[markup["delimiter"]]
        case "hex":
            return bytes.fromhex(markup["hex"]).decode("cp1252", "replace")
        case "entity":
            return html.unescape(markup[0]).replace("\xa0", " ")
        case "emphasised":
            return markup["emphasised"]
    return _MARKUP.separators.get(markup.lastgroup or "", "")
