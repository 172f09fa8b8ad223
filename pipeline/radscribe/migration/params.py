"""Carries a user's own values from an earlier release's `params.yaml` over to today's.

A value is the user's own if it differs from the one that the release came with. The folder
`releases` holds those files.
"""

import json
import shutil
from collections.abc import Iterator
from contextlib import suppress
from fnmatch import fnmatchcase
from io import StringIO
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML

from radscribe import __version__
from radscribe.core.params import is_outdated, load, read, validated
from radscribe.core.params.profile import UNUSED_BESIDE

Key = tuple[str, ...]

_TOWER = ("probe", "checkpoint", *UNUSED_BESIDE["probe"])
_ABSENT = object()


def carry(path: Path, new: Path, unedited: Path | None = None) -> str:
    """Set the user's values from `path` in `new`, a copy of today's file, and describe them.

    `unedited` is the file that `path` started as, where the workspace has kept it.
    """
    if is_outdated(values := read(path)):
        releases = map(read, sorted(Path(__file__).with_name("releases").glob("*.yaml")))
        keys = dict(_leaves(values)).keys()
        original = min(releases, key=lambda release: len(keys ^ dict(_leaves(release))))
    else:
        load(path)
        original = read(unedited if unedited and unedited.is_file() else new)
    kept, dropped = _own_values(values, original)
    if original == read(new):
        shutil.copyfile(path, new)
    elif kept:
        _set_values(new, kept)
    validated(read(new), path)
    lines = [f"Kept {'.'.join(key)}: {json.dumps(value)}" for key, value in kept.items()]
    for key, value in dropped.items():
        lines.append(f"Dropped {'.'.join(key)}: {json.dumps(value)}, which nothing reads now")
    return "\n".join([*lines, f"Every other param has its default of radscribe {__version__}."])


def _own_values(values: Any, original: Any) -> tuple[dict[Key, Any], dict[Key, Any]]:
    """The values that differ from `original`: those to keep, and those that nothing reads now."""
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
    removed = read(Path(__file__).with_name("removed_params.yaml"))
    gone = {k for k in own if k in unused or any(fnmatchcase(".".join(k), r) for r in removed)}
    return (
        {key: _frontal(key, value) for key, value in own.items() if key not in gone},
        {key: own[key] for key in sorted(gone) if not _same(own[key], released.get(key, _ABSENT))},
    )


def _replacements(own: dict[Key, Any], profile: object) -> dict[Key, dict[Key, Any]]:
    """For each of the user's values whose key has a successor, the values that stand for it."""
    replaced: dict[Key, dict[Key, Any]] = {}
    for key, value in own.items():
        if key[2:] == ("decoding", "use_clinical"):
            inputs = ["clinical"] if value else []
            replaced[key] = {(*key[:2], who, "inputs"): inputs for who in ("teacher", "student")}
        elif key[2:] == ("decoding", "diverse_candidates") and key[1] in (profile, "defaults"):
            replaced[key] = {("methods", "distill", "reverse_decisions"): value}
    return replaced


def _set_values(path: Path, values: dict[Key, Any]) -> None:
    yaml = YAML()  # It keeps the file's comments.
    yaml.preserve_quotes, yaml.width = True, 100
    today = yaml.load(path)
    for key, value in values.items():
        group = today
        for name in key[:-1]:
            group = group.setdefault(name, {})
        # Text stays in quotes, or a column named No would be read back as false.
        group[key[-1]] = yaml.load(json.dumps(value, ensure_ascii=False))
        if key[2:3] == ("scorer",) and key[1] != "defaults" and value:
            for name in UNUSED_BESIDE.get(key[-1], ()):
                group.pop(name, None)
    yaml.dump(today, text := StringIO())
    path.write_text(text.getvalue(), "utf-8")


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
        return {name: item for name, item in value.items() if name != "lateral"}
    return value


def _same(value: Any, released: Any) -> bool:
    if isinstance(value, str) and isinstance(released, float):
        with suppress(ValueError):  # DVC writes 0.00003 as 3e-05, which PyYAML reads as text.
            value = float(value)
    return bool(value == released)
