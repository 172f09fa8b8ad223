"""The COVID-19 image data collection (Cohen et al. 2020; a Creative Commons licence per row).

Its notes are case histories, not reports, and are not read.
"""

from collections.abc import Iterator

from radscribe.core.tables import read_table
from radscribe.data.images.acquisition import Acquisition, parse_projection, parse_year
from radscribe.data.images.attributes import is_radiography, parse_age, parse_sex, parse_view
from radscribe.data.sources.entry import Entry, Source
from radscribe.data.sources.finder import ImageFinder


def read(source: Source) -> Iterator[Entry]:
    assert source.index
    needed = ("patientid", "filename", "modality", "view")
    table = read_table(source.index, (*needed, "age", "sex", "location", "date"))
    table.require(*needed)
    images = source.images_root / "images"
    finder = ImageFinder(images if images.is_dir() else source.images_root)
    for index, row in enumerate(table.rows):
        entry = Entry(
            f"{table.path.name}, line {table.line(index)}: {row['filename']}",
            row["filename"],
            patient_id=row["patientid"] and f"cohen-{row['patientid']}",
            view=parse_view(row["view"]),
            age=parse_age(row.get("age", "")),
            sex=parse_sex(row.get("sex", "")),
            acquisition=Acquisition(
                projection=parse_projection(row["view"]),
                site=row.get("location") or None,
                year=parse_year(row.get("date", "")),
            ),
        )
        if is_radiography(row["modality"]):
            finder.assign_path(entry, row["filename"])
        else:
            entry.excluded = f"not a radiograph: modality {row['modality'][:16]}"
        yield entry
