"""The indication, age and sex that a user gives, and what a model makes of them."""

import warnings
from collections.abc import Collection, Iterable
from typing import Any

from radscribe.core.errors import InputError
from radscribe.data.images.attributes import MAX_AGE, parse_sex
from radscribe.models.ages import ADULTS
from radscribe.models.drafter import Drafter

FEATURES = ("indication", "age", "sex")
Features = dict[str, Any]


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


def usable(
    given: Features, in_header: Features, drafter: Drafter, trained_on: Collection[str]
) -> Features:
    """The features that the model reads, with a warning about the rest of those `given`."""
    has_reader = (
        drafter.classifier.network.config.clinical_width or drafter.generator.reads_clinical
    )
    if not (drafter.inputs.use_clinical and has_reader):
        # Any model checks the age against those that it trained on.
        _warn("this model ignores {}: it reads no clinical features", given.keys() - {"age"})
        return {}
    known = in_header | given
    used = {name: known[name] for name in trained_on if known.get(name) is not None}
    _warn("this model ignores {}, which its training studies lacked", given.keys() - used.keys())
    vector = drafter.inputs.clinical.of({"indication": used.get("indication")})
    if "indication" in used and not vector.any():
        _warn("this model ignores {}: it knows none of the words", ["indication"])
        del used["indication"]
    return used


def unlike_training(age: float | None, trained: list[float] | None) -> str | None:
    """Why a patient of this age gets no report. A model that was told no ages is one of adults."""
    low, high = trained or ADULTS
    if age is None or low <= age <= high:
        return None
    return f"the patient is {age:.3g} years old, and this model knows ages {low:g} to {high:g}"


def _warn(message: str, features: Collection[str]) -> None:
    if names := [name for name in FEATURES if name in features]:
        listed = " and ".join(filter(None, (", ".join(names[:-1]), names[-1])))
        warnings.warn(message.format(f"the {listed}"), stacklevel=2)
