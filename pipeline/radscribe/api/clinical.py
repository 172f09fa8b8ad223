"""The indication, age and sex that a user gives, and what a model makes of them."""

import warnings
from collections.abc import Collection, Iterable
from typing import Any

from radscribe.core.errors import InputError
from radscribe.data.images.attributes import MAX_AGE, parse_sex
from radscribe.models.drafter import Drafter

FEATURES = ("indication", "age", "sex")


def per_study(count: int, indication: object, age: object, sex: object) -> list[dict[str, Any]]:
    """The features given for each of `count` studies. Each argument is a value or a list."""
    columns: list[list[Any]] = []
    for name, given in zip(FEATURES, (indication, age, sex), strict=True):
        if isinstance(given, str) or not isinstance(given, Iterable):
            given = [given] * count
        columns.append(list(given))
        if len(columns[-1]) != count:
            raise InputError(f"{name}: {len(columns[-1])} values were given for {count} studies")
    return [_validated(*row) for row in zip(*columns, strict=True)]


def _validated(indication: str | None, age: float | None, sex: str | None) -> dict[str, Any]:
    if age is not None and not 0 <= age <= MAX_AGE:
        raise InputError(f"age: {age} is not between 0 and {MAX_AGE} years")
    if sex is not None and parse_sex(sex) is None:
        raise InputError(f"sex: {sex!r} is neither F nor M")
    given = {"indication": indication or None, "age": age, "sex": sex and parse_sex(sex)}
    return {name: value for name, value in given.items() if value is not None}


def usable(given: dict[str, Any], drafter: Drafter, trained_on: Collection[str]) -> dict[str, Any]:
    """The part of `given` that the model reads, with a warning about the rest."""
    has_probes = drafter.ensemble is not None and drafter.ensemble.has_probes
    classifier_reads = has_probes or drafter.encoder.config.clinical_width > 0
    generator_reads = drafter.config.clinical_width > 0 and drafter.generator.reads_clinical
    if not (classifier_reads or generator_reads):
        _warn("this model ignores {}: it has no input for clinical features", given)
        return {}
    used = {name: value for name, value in given.items() if name in trained_on}
    _warn("this model ignores {}, which its training studies lacked", given.keys() - used.keys())
    if "indication" in used and not drafter.clinical.of({"indication": used["indication"]}).any():
        _warn("this model ignores {}: it knows none of the words", ["indication"])
        del used["indication"]
    if not classifier_reads and drafter.generator.follows_findings:
        _warn("this model ignores {} in deciding the findings; only the wording can change", used)
    return used


def _warn(message: str, features: Collection[str]) -> None:
    if names := [name for name in FEATURES if name in features]:
        listed = " and ".join(filter(None, (", ".join(names[:-1]), names[-1])))
        warnings.warn(message.format(f"the {listed}"), stacklevel=2)
