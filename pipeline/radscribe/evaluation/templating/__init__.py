"""The Jinja environment that the pages, the model card and the terminal's summaries share."""

import base64
import hashlib
import re
from functools import cache
from pathlib import Path

import jinja2

from radscribe.evaluation import formats
from radscribe.evaluation.metrics import subgroups
from radscribe.evaluation.metrics.tally import MIN_CASES
from radscribe.evaluation.studies import ATTRIBUTES

BASELINES = {
    "classifier": "The classifier with stock sentences",
    "nearest": "The nearest image's report",
    "shuffled": "Its own drafts, shuffled",
    "constant": "One constant report",
}

_SHARED = Path(__file__).with_name("templates")
_FORMATS = (
    *(formats.number, formats.signed, formats.percent, formats.points),
    *(formats.out_of, formats.counted, formats.span, formats.with_interval),
)


@cache
def environment(*folders: Path) -> jinja2.Environment:
    """Each format is a filter, and also a name that can be passed to `span`. HTML is escaped."""
    result = jinja2.Environment(
        loader=jinja2.FileSystemLoader([*folders, _SHARED]),
        autoescape=jinja2.select_autoescape(),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    named = {function.__name__: function for function in _FORMATS}
    result.filters.update(named)
    result.globals.update(
        named,
        MIN_CASES=MIN_CASES,
        MIN_GROUP_STUDIES=subgroups.MIN_STUDIES,
        ATTRIBUTES=ATTRIBUTES,
        BASELINES=BASELINES,
        UNNAMED_GROUPS=(subgroups.OTHERS, subgroups.UNKNOWN),
        sentence=sentence,
        sentences=sentences,
    )
    return result


def sentences(macro: str, *arguments: object) -> list[str]:
    """Each paragraph that a macro of `sentences.jinja` writes, as one line of plain text."""
    text = getattr(environment().get_template("sentences.jinja").module, macro)(*arguments)
    return [" ".join(part.split()) for part in re.split(r"\n\s*\n", text) if part.strip()]


def sentence(macro: str, *arguments: object) -> str:
    return " ".join(sentences(macro, *arguments))


def render_page(template: str, folder: Path, **values: object) -> str:
    """A page that extends `layout.html`, whose security policy lets only our own script run."""
    script = (_SHARED / "page.js").read_text("utf-8")
    script_hash = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    page = environment(folder).get_template(template)
    return page.render(values, script=script, script_hash=script_hash)
