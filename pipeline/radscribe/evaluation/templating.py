"""The Jinja environment that the review page and the model card share."""

from pathlib import Path

import jinja2

from radscribe.evaluation import formats
from radscribe.evaluation.metrics import subgroups, verdict
from radscribe.evaluation.metrics.scorecard import MIN_CASES

_FORMATS = (
    *(formats.number, formats.signed, formats.percent, formats.points),
    *(formats.out_of, formats.counted, formats.span, formats.with_interval),
)


def environment(*folders: Path) -> jinja2.Environment:
    """Each format is a filter, and also a name that can be passed to `span`. HTML is escaped."""
    result = jinja2.Environment(
        loader=jinja2.FileSystemLoader(folders),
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
        ATTRIBUTES=subgroups.ATTRIBUTES,
        UNNAMED_GROUPS=(subgroups.OTHERS, subgroups.UNKNOWN),
        model_name=verdict.model_name,
        outside_budget=verdict.outside_budget,
    )
    return result
