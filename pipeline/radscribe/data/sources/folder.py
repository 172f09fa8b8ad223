"""A bare folder of images, each with or without a report in a .txt file of the same name."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from radscribe.core.progress import track
from radscribe.data.images.attributes import pseudonym
from radscribe.data.images.files import is_dicom, is_image, stem, walk
from radscribe.data.images.limits import UnusableImage
from radscribe.data.sources import corrections, export, reports
from radscribe.data.sources.entry import Entry, Source

MASK = "not a radiograph: it lies in a folder of masks"


def in_mask_folder(relative: Path) -> bool:
    return any(part.lower() in ("mask", "masks") for part in relative.parts[:-1])


def read(source: Source) -> Iterator[Entry]:
    files = [source.index] if source.index else list(walk(source.root))
    texts = {_key(file.with_suffix("")): file for file in files if file.suffix.lower() == ".txt"}
    images = [file for file in files if is_image(file)]
    stem_counts = Counter(map(_key, images))
    for path in track(images, f"Listing {source.name}"):
        relative = path.relative_to(source.root)
        name = relative.as_posix()
        entry = Entry(str(path), stem(name) if stem_counts[_key(path)] == 1 else name, path)
        names = ""
        if in_mask_folder(relative):
            entry.excluded = MASK
        elif is_dicom(path):
            names = _add_header(entry, path)
        if text := texts.get(_key(path)):
            report = reports.read_file(entry, text)
            entry.has_addendum = corrections.has_addendum(report)
            reports.add_own_text(entry, {"report": report, "names": names})
        yield entry
    for key, text in texts.items():
        if key not in stem_counts:
            yield Entry(str(text), str(text), excluded="unmatched: no image has this text's name")


def _key(path: Path) -> tuple[Path, str]:
    return path.parent, stem(path.name).casefold()


def _add_header(entry: Entry, path: Path) -> str:
    """Group the files of one study, and return the names of the people in the header."""
    from radscribe.data.images.dicom import read_header

    try:
        header = read_header(path)
    except UnusableImage as error:
        entry.fault = error.reason
        return ""
    export.apply_header(entry, path, header)
    if header.study_uid:
        entry.study_id = pseudonym(header.study_uid)
    return header.names
