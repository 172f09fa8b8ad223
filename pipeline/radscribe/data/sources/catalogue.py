"""Recognise the layout of a data set, and name the reader of each layout."""

import os
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path

from radscribe.core import artifacts, tables
from radscribe.core.errors import InputError
from radscribe.core.params.data import ColumnParams, DataParams, SourceParams
from radscribe.core.progress import warn
from radscribe.data.images.files import is_image
from radscribe.data.sources import (
    chexpert,
    cohen,
    columns,
    covid_radiography,
    folder,
    mimic,
    nih,
    openi,
    r2gen,
    rsna,
    table,
)
from radscribe.data.sources.entry import POOL, PRETRAINING, REPORTS, Entry, Source
from radscribe.data.sources.vocabulary import WORDS

_READERS: dict[str, Callable[[Source], Iterator[Entry]]] = {
    "table": table.read,
    "folder": folder.read,
    "openi": openi.read,
    "r2gen": r2gen.read,
    "mimic": mimic.read,
    "chexpert": chexpert.read,
    "nih": nih.read,
    "rsna": rsna.read,
    "covid_radiography": covid_radiography.read,
    "cohen": cohen.read,
}

# Columns that identify a publisher's table.
_MARKER_COLUMNS = (
    ("chexpert", {"path_to_image", "deid_patient_id"}),
    ("chexpert", {"path", "frontal_lateral", "no_finding"}),
    ("nih", {"image_index", "finding_labels"}),
    ("cohen", {"patientid", "filename", "finding", "modality", "offset"}),
)
_LAYOUTS_WITH_A_TABLE = ("table", "chexpert", "nih", "cohen")


def read(source: Source) -> Iterator[Entry]:
    return _READERS[source.layout](source)


def find_sources(data: DataParams, use: str = REPORTS) -> list[Source]:
    """The data set and then the pools, each with a unique name. Open-i is fetched if need be."""
    if data.dataset == "phantom":
        index = artifacts.PHANTOM / "studies.csv"
        sources = [Source("phantom", "table", index.parent, index, SourceParams())]
    else:
        for name in ("images_root", "reports_root"):
            if given := getattr(data.source, name):
                existing(given, f"source.{name}")
        path = existing(data.data_root, "data_root") if data.data_root else openi.fetch(data.source)
        sources = [recognise(path, data.dataset, data.source, use)]
    for_pools = data.source.model_copy(update={"images_root": None, "reports_root": None})
    for pool in data.pools:
        path = existing(pool, "an entry of pools")
        name = name_of(path)
        while name in (source.name for source in sources):
            name += f"-{len(sources)}"
        sources.append(replace(recognise(path, "auto", for_pools, POOL), name=name))
    return sources


def name_of(path: Path) -> str:
    return Path(os.path.abspath(path)).name.partition(".")[0] or "pool"  # noqa: PTH100


def existing(text: str, param: str) -> Path:
    path = Path(os.path.expanduser(text))  # noqa: PTH111 (Path's own raises for an unknown user)
    if not path.exists():
        hint = "" if path.is_absolute() else f" in {Path.cwd()}; an absolute path is safest"
        raise InputError(f"{param} is {text}, which does not exist{hint}")
    return path


def recognise(path: Path, asked: str, params: SourceParams, use: str = REPORTS) -> Source:
    unknown = Source("", asked, path, None, params, use)
    kind, root, index = _find_layout(unknown)
    if kind == "chexpert" and index:
        batches = [one for one in index.parents[:2] if one.match(chexpert.BATCH_FOLDER)]
        root = batches[-1].parent if batches else root
    return Source(kind, kind, root, index, params, use)


def _find_layout(source: Source) -> tuple[str, Path, Path | None]:
    """The layout, its folder, and the file that lists it. `source` is what the user gave."""
    path, asked = source.root, source.layout
    if path.is_file():
        kind = _layout_of_file(path, source.columns) if asked == "auto" else asked
        if kind == "folder" and not is_image(path):
            raise InputError(f"{path} is neither a folder nor an image")
        return kind, path.parent, path
    if asked not in ("auto", *_LAYOUTS_WITH_A_TABLE):
        return asked, _unwrapped(path) if asked != "folder" else path, None
    root = _unwrapped(path)
    if asked == "auto":
        for kind, patterns in WORDS["marker_files"].items():
            if any(any(root.glob(pattern)) for pattern in patterns):
                return kind, root, None
    masked = any((masks.parent / "images").is_dir() for masks in root.glob("*/masks"))
    if masked and asked == "auto" and any(root.glob("*.metadata.xlsx")):
        return "covid_radiography", root, None
    zipped = min(root.glob(f"{chexpert.BATCH_FOLDER}.zip"), default=None)
    if zipped and not any(map(Path.is_dir, root.iterdir())):
        raise InputError(f"{zipped} is an archive: unpack every batch into {root}")
    if found := _listing_table(root, source):
        return found[0], root, found[1]
    if asked not in ("auto", "table"):
        raise InputError(f"dataset is {asked}, but {path} does not hold that data set's table")
    if masked and asked == "auto" and not any(root.glob("*/images/*.txt")):
        return "covid_radiography", root, None
    return "folder", path, None


def _unwrapped(path: Path) -> Path:
    """Unpacking an archive often leaves the data set alone inside another folder."""
    inside = [child for child in path.iterdir() if not child.name.startswith((".", "__MACOSX"))]
    if len(inside) != 1 or not inside[0].is_dir():
        return path
    is_marker = inside[0].name in ("files", "ecgen-radiology") or inside[0].match("stage_2_*")
    return path if is_marker or (inside[0] / "masks").is_dir() else inside[0]


def _layout_of_file(path: Path, given: ColumnParams | None) -> str:
    for kind, patterns in WORDS["marker_files"].items():
        if any(map(path.match, patterns)):
            return kind
    if path.suffix.lower() == ".json":
        return "r2gen"
    if path.suffix.lower() in (".zip", ".tgz", ".tar") or path.name.endswith(".tar.gz"):
        raise InputError(f"{path} is an archive: unpack it, and give the folder")
    return "folder" if is_image(path) else _layout_of_table(path, given) or "table"


def _layout_of_table(path: Path, given: ColumnParams | None) -> str | None:
    known = [name for _, names in _MARKER_COLUMNS for name in names]
    header = tables.read_table(path, [*known, *columns.headings(given)], header_only=True)
    letters = {name.replace("_", "") for name in header.columns}
    for kind, names in _MARKER_COLUMNS:
        if {name.replace("_", "") for name in names} <= letters:
            return kind
    if columns.find_roles(header, given, strict=False).keys() & columns.KEYS:
        return "table"
    return "mimic" if {"subjectid", "studyid", "nofinding"} <= letters else None  # Its labels.


def _table_precedence(name: str, use: str) -> tuple[bool, ...]:
    """CheXpert Plus for reports, or else train.csv, then its relabelled copies, and valid.csv."""
    return ("plus" in name) == (use == PRETRAINING), name != "train.csv", "train" not in name


def _listing_table(root: Path, source: Source) -> tuple[str, Path] | None:
    """The one table at the top of a folder that lists its images."""
    asked = source.layout
    paths = sorted(
        path
        for path in root.iterdir()
        if path.name.lower().endswith((*tables.SUFFIXES, ".xls", ".ods"))
        and not path.name.startswith((".", "~$"))
    )
    for depth in ("", "*/"):  # Some tools unpack an archive into a second folder of its name.
        paths += root.glob(f"{chexpert.BATCH_FOLDER}/{depth}train.csv")
    kinds = {path: _layout_of_table(path, source.columns) for path in paths}
    published = [(kind, path) for path, kind in kinds.items() if kind and kind != "table"]
    published = [found for found in published if asked in ("auto", found[0])]
    if published:
        return min(published, key=lambda f: _table_precedence(f[1].name, source.use))
    if asked not in ("auto", "table"):
        return None
    own = [path for path, kind in kinds.items() if kind]
    if len(own) > 1:
        raise InputError(
            f"{root} holds several tables of images ({', '.join(path.name for path in own)}): "
            "give the path of one, or join them into one with a split column"
        )
    if own or (paths and asked == "table"):
        return "table", (own or paths)[0]
    if paths:
        header = tables.read_table(paths[0], header_only=True)
        warn(f"a table is not read: {columns.lacks(header, 'image', source.columns)}")
    return None
