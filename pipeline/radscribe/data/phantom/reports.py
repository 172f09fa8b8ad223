"""Writes a phantom's report, in varied wording, from its findings."""

import json
from importlib.resources import files

import numpy as np

from radscribe.data.phantom.cases import SEVERITIES, Finding

_WORDING = json.loads(files("radscribe.data.phantom").joinpath("wording.json").read_bytes())


def write_report(findings: list[Finding], rng: np.random.Generator) -> str:
    present = {finding.label for finding in findings}
    described = {finding.label: _describe(finding, rng) for finding in findings}
    body = []
    for topic in _WORDING["topics"]:
        body += [described[label] for label in topic["about"] if label in present]
        true = [one["text"] for one in topic["normal"] if present.isdisjoint(one["unless"])]
        if true and rng.random() < 0.85:
            body.append(_pick(true, rng))
    # The indication is independent of the findings, so a model cannot infer them from it.
    return (
        f"INDICATION: {_pick(_WORDING['indications'], rng)}\n"
        f"FINDINGS: {' '.join(body) or 'The lungs are clear.'}\n"
        f"IMPRESSION: {' '.join(described.values()) or 'Normal chest.'}"
    )


def _describe(finding: Finding, rng: np.random.Generator) -> str:
    forms = _WORDING["findings"][finding.label]
    form = "bilateral" if finding.side == "bilateral" else "hedged" if finding.faint else "plain"
    size = SEVERITIES.index(finding.severity)
    sentence = _pick(forms[form], rng).format(
        side=finding.side,
        zone=_WORDING["zones"].get(finding.zone),
        **{name: words[size] for name, words in _WORDING["sizes"].items()},
    )
    return sentence[0].upper() + sentence[1:]


def _pick(options: list[str], rng: np.random.Generator) -> str:
    return options[rng.integers(len(options))]
