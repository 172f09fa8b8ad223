"""Carries a user's own values from an earlier release's `params.yaml` over to today's.

A value is the user's own if it differs from the one that the release came with. The folder
`releases` holds those files.
"""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from radscribe.core.params import read
from radscribe.core.params.profile import UNUSED_BESIDE

Key = tuple[str, ...]

_REMOVED = (
    "pretrain_on_pool_labels",
    "profiles.*.features.cut",
    "profiles.*.features.labeled_views",
    "profiles.*.features.pool_views",
    "profiles.*.decoding.grounded",
    "profiles.*.decoding.diverse_candidates",
    "profiles.*.decoding.use_clinical",
    "profiles.*.model.reads_regions",
    "profiles.*.encoder.training.recombined",
    "profiles.*.pretrain.training.recombined",
    "profiles.*.teacher.earlier_models",
    "profiles.*.selection.max_boost",
    "profiles.*.selection.max_repeats",
)
_TOWER = ("probe", "checkpoint", *UNUSED_BESIDE["probe"])
_ABSENT = object()


@dataclass(frozen=True)
class Migration:
    kept: dict[Key, Any]
    """The user's own values, to be set in today's file."""
    dropped: dict[Key, Any]
    """Those of the user's own values that nothing reads any more."""


def nearest_release(values: dict[str, Any]) -> Any:
    releases = map(read, sorted(Path(__file__).with_name("releases").glob("*.yaml")))
    return min(releases, key=lambda one: len(dict(_leaves(one)).keys() ^ dict(_leaves(values))))


def migrate(values: dict[str, Any], original: dict[str, Any]) -> Migration:
    """`original` is the file that `values` were edited from."""
    theirs, released = dict(_leaves(values)), dict(_leaves(original))
    own = {key: v for key, v in theirs.items() if not _same(v, released.get(key, _ABSENT))}
    # Deleting a probe is one way to leave it out.
    own |= {key: None for key in released if _is_probe(key) and released[key] and key not in theirs}
    own = {key: v for key, v in own.items() if key[0] != "profiles" or key[1] in values["profiles"]}
    if own.get(("pretrain_on_pool_labels",)) is True and values.get("pools"):
        own["pretrain_on",] = values["pools"]
    replaced = _replacements(own, values.get("profile"))
    own = {key: value for key, value in own.items() if key not in replaced}
    own |= {key: value for new in replaced.values() for key, value in new.items()}
    unused: set[Key] = set()
    for scorer in {key[:3] for key in own if key[2:3] == ("scorer",) and key[-1] in _TOWER}:
        # These keys describe one image tower, so they stay together whatever today's default is.
        own |= {(*scorer, "probe"): None}
        own |= {key: theirs[key] for name in _TOWER if (key := (*scorer, name)) in theirs}
        for tower, names in UNUSED_BESIDE.items():
            unused |= {(*scorer, name) for name in names if theirs.get((*scorer, tower))}
    gone = {k for k in own if k in unused or any(fnmatchcase(".".join(k), r) for r in _REMOVED)}
    return Migration(
        {key: _frontal(key, value) for key, value in own.items() if key not in gone},
        {key: own[key] for key in sorted(gone) if not _same(own[key], released.get(key, _ABSENT))},
    )


def _replacements(own: dict[Key, Any], profile: object) -> dict[Key, dict[Key, Any]]:
    """For each of the user's values whose key has a successor, the values that stand for it."""
    replaced: dict[Key, dict[Key, Any]] = {}
    for key, value in own.items():
        if key[2:] == ("decoding", "use_clinical"):
            inputs = ["clinical"] if value else []
            replaced[key] = {(*key[:2], one, "inputs"): inputs for one in ("teacher", "student")}
        elif key[2:] == ("decoding", "diverse_candidates") and key[1] in (profile, "defaults"):
            replaced[key] = {("methods", "distill", "reverse_decisions"): value}
    return replaced


def apply(migration: Migration, today: Any) -> Any:
    """Set the user's values in `today`, the content of an unedited `params.yaml`."""
    for key, value in migration.kept.items():
        group = today
        for name in key[:-1]:
            group = group.setdefault(name, {})
        group[key[-1]] = value
        if key[2:3] == ("scorer",) and key[1] != "defaults" and value:
            for name in UNUSED_BESIDE.get(key[-1], ()):
                group.pop(name, None)
    return today


def _leaves(values: dict[str, Any], path: Key = ()) -> Iterator[tuple[Key, Any]]:
    """A probe counts as one value, since its keys suit only its own backbone."""
    for name, value in values.items():
        if isinstance(value, dict) and not _is_probe(key := (*path, str(name))):
            yield from _leaves(value, key)
        else:
            yield (*path, str(name)), value


def _is_probe(key: Key) -> bool:
    return key[-1] == "probe" or key[-2:-1] == ("probes",)


def _frontal(key: Key, value: Any) -> Any:
    """Probes no longer read lateral views."""
    if _is_probe(key) and isinstance(value, dict):
        return {name: one for name, one in value.items() if name != "lateral"}
    return value


def _same(value: Any, released: Any) -> bool:
    if isinstance(value, str) and isinstance(released, float):
        with suppress(ValueError):  # DVC writes 0.00003 as 3e-05, which PyYAML reads as text.
            value = float(value)
    return bool(value == released)
