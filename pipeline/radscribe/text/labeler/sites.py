"""Drops mentions that belong to another organ or object, such as "edema of the soft tissues"."""

from collections.abc import Iterator
from typing import NamedTuple

from radscribe.text.labeler.clauses import LISTING, Hit, Part
from radscribe.text.labeler.phrases import Phrases, spellings
from radscribe.text.vocabulary import read_toml


class _Site(NamedTuple):
    """An entry of sites.toml. A place's value is true if the label applies in that organ."""

    places: Phrases[bool]
    needs_here: bool
    pronouns: Phrases[bool]


def _sites() -> Iterator[tuple[tuple[str, ...], _Site]]:
    for entry in read_toml("labeler/vocabulary/sites.toml")["site"]:
        places = Phrases([(True, entry["here"]), (False, entry.get("elsewhere", ()))])
        pronouns = Phrases([(True, entry.get("pronouns", ()))])
        site = _Site(places, entry.get("needs_here", False), pronouns)
        for phrase in entry["words"]:
            yield from (((entry["label"], *words), site) for words in spellings(phrase))


_SITES = dict(_sites())


def drop_look_alikes(words: list[str], parts: list[Part]) -> None:
    for place, part in enumerate(parts):
        for hit in part.hits:
            site = _SITES.get((hit.label, *words[hit.start : hit.end]))
            if site and not _is_in_chest(words, parts, place, hit, site):
                hit.dropped = True


def _is_in_chest(words: list[str], parts: list[Part], place: int, hit: Hit, site: _Site) -> bool:
    def places(start: int, end: int) -> set[bool]:
        return {ours for _, _, values in site.places.longest(words, start, end) for ours in values}

    part = parts[place]
    near = places(part.start, part.end)
    if True in near:
        return True
    # The site may come later in a list: "degenerative changes of the shoulders and spine".
    for later in parts[place + 1 :]:
        if later.joint not in LISTING or later.verb or later.cues:
            break
        ours = all(other.label == hit.label for other in later.hits)
        if ours and True in places(later.start, later.end):
            return True
    if place and part.joint in ("colon", "with") and not near:  # "shoulders: degenerative change"
        before = parts[place - 1]
        near = places(before.start, before.end) if not before.hits else near
    if not near and site.pronouns.longest(words, max(part.start - 1, 0), part.end):
        near = places(0, part.start)  # "sternal wires, one of which is fractured"
    return True in near or not (near or site.needs_here)
