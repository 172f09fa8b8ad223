"""Stock wording that states a finding or denies it, and says nothing else."""

from collections.abc import Collection

from radscribe.text.labeler import Labeler
from radscribe.text.vocabulary import read_toml

_STOCK = read_toml("targets/stock.toml")
_ZONE_OF_LUNG = {"upper": "upper", "middle": "mid", "lower": "lower"}
_ZONE_BEFORE = {"upper": "apical", "middle": "mid zone", "lower": "basal"}


def plain_sentence(
    disease: str,
    side: str | None = None,
    zone: str | None = None,
    uncertain: bool = False,
    labeler: Labeler | None = None,
) -> str:
    """A sentence that asserts this disease alone. A place that it cannot have is left out.

    A disease that the user added is called by its name, or by one of its phrases if `labeler`
    would not recognise that.
    """
    entry = _entry(disease, labeler)
    if whole := entry.get("uncertain" if uncertain else "sentence"):
        return whole
    is_plural = side == "bilateral" and "many" in entry
    verb = "may be" if uncertain else "are" if is_plural else "is"
    lead = "" if disease in _STOCK["diseases"] else "evidence of "
    return f"There {verb} {lead}{_named(entry, side, zone)}."


def impression_of(disease: str, side: str | None, labeler: Labeler | None = None) -> str:
    """A short sentence for a disease and its side."""
    entry = _entry(disease, labeler)
    place = "none" if entry["place"] == "none" else "side"
    named = _named(entry | {"place": place}, side, None)
    return f"{_split_article(named)[1].capitalize()}."


def denials(diseases: Collection[str], ruled_out: Collection[str], labeler: Labeler) -> list[str]:
    """Denies each of the `diseases` that is ruled out along with all that it includes."""
    names = {
        disease: _split_article(_entry(disease, labeler)["one"])[1]
        for disease in filter(diseases.__contains__, labeler.diseases)
        if all(one in ruled_out for one in (disease, *_STOCK["includes"].get(disease, ())))
    }
    groups = [[names.pop(one) for one in group if one in names] for group in _STOCK["together"]]
    groups += [[name] for name in names.values()]
    return [f"No {_either(group)}." for group in groups if group]


def _either(names: list[str]) -> str:
    return " or ".join(filter(None, (", ".join(names[:-1]), names[-1])))


def lung_place(side: str | None, zone: str | None) -> str:
    """Such as "in the left lower lung", or nothing if neither is known."""
    level = _ZONE_OF_LUNG[zone] if zone else None
    words = ("both", level, "lungs") if side == "bilateral" else ("the", side, level, "lung")
    return " ".join(filter(None, ("in", *words))) if side or zone else ""


def _entry(disease: str, labeler: Labeler | None) -> dict[str, str]:
    if disease in _STOCK["diseases"]:
        return _STOCK["diseases"][disease]
    name = disease.replace("_", " ").lower()
    if labeler and labeler.label(name).found != {disease}:
        own = [" ".join(words) for words, meaning, _ in labeler.phrases if meaning == disease]
        name = min(own or [name], key=lambda one: labeler.label(one).found != {disease})
    return {"one": name, "place": "side"}


def _named(entry: dict[str, str], side: str | None, zone: str | None) -> str:
    name, place = entry["one"], entry["place"]
    if side == "bilateral":
        name = entry.get("many", name)
    if place == "lung":
        return f"{name} {lung_place(side, zone)}".strip()
    level = _ZONE_BEFORE[zone] if zone and place == "before" else None
    if place == "none" or not (side or level):
        return name
    article, noun = _split_article(name)
    return " ".join(filter(None, (article and "a", side, level, noun)))


def _split_article(name: str) -> tuple[str, str]:
    first, _, rest = name.partition(" ")
    return (first, rest) if first in ("a", "an") else ("", name)
