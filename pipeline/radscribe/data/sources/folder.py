"""A bare folder of images, each with or without a report in a .txt file of the same name."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path

from radscribe.core.progress import track
from radscribe.data.images.attributes import pseudonym
from radscribe.data.images.files import is_dicom, is_image, stem, walk
from radscribe.data.sources import export, reports
from radscribe.data.sources.entry import Entry, Source


def read(source: Source) -> Iterator[Entry]:
    files = [source.index] if source.index else list(walk(source.root))
    texts = {_key(file.with_suffix("")): file for file in files if file.suffix.lower() == ".txt"}
    images = [file for file in files if is_image(file)]
    stem_counts = Counter(map(_key, images))
    entries, by_study = [], defaultdict(list)
    for path in track(images, f"Listing {source.name}"):
        relative = path.relative_to(source.root)
        name = relative.as_posix()
        entry = Entry(str(path), stem(name) if stem_counts[_key(path)] == 1 else name, path)
        names = ""
        if any(part.lower() in ("mask", "masks") for part in relative.parts[:-1]):
            entry.excluded = "not a radiograph: it lies in a folder of masks"
        elif is_dicom(path) and (header := export.header_of(entry, path)):
            names = header.names
            entry.study_id = pseudonym(header.study_uid) if header.study_uid else entry.study_id
            by_study[entry.study_id].append((entry, header))
        if text := texts.get(_key(path)):
            report = reports.read_file(entry, text)
            reports.add_own_text(entry, {"report": report, "names": names})
        entries.append(entry)
    for study in by_study.values():
        export.apply_headers(study)
    yield from entries
    for key, text in texts.items():
        if key not in stem_counts:
            yield Entry(str(text), str(text), excluded="unmatched: no image has this text's name")


def _key(path: Path) -> tuple[Path, str]:
    return path.parent, stem(path.name).casefold()
