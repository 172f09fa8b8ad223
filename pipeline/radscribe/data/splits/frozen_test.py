"""The list of studies that keeps the test set the same while the data set grows."""

from collections.abc import Collection
from pathlib import Path

from radscribe.core.errors import InputError
from radscribe.core.schemas import Row
from radscribe.core.tables import plain_id, read_table
from radscribe.data.sources.entry import TEST

_NAMED = 5


def read_study_ids(given: str) -> set[str]:
    """The `study_id` column of the table that `source.frozen_test` names."""
    path = Path(given).expanduser()
    if not path.is_file():
        raise InputError(f"source.frozen_test is {given}, which is not a file")
    table = read_table(path, require=["study_id"])
    if not (study_ids := {plain_id(row["study_id"]) for row in table.rows} - {""}):
        raise InputError(f"source.frozen_test is {given}, which lists no study")
    return study_ids


def frozen_ids(given: str | None, studies: list[Row], reported: Collection[str]) -> set[str]:
    """A score on part of the list could not be compared with an earlier one, so the run stops."""
    frozen = set() if given is None else read_study_ids(given)
    marked = {s["study_id"] for s in studies if s["publisher_split"] not in (None, TEST)}
    faults = {
        "are not in the data set, or have no usable image or report": frozen - set(reported),
        "are not marked test by the data set's own split": frozen & marked,
    }
    for fault, study_ids in faults.items():
        if study_ids:
            raise InputError(
                f"{len(study_ids)} studies of source.frozen_test {fault} (such as "
                f"{', '.join(sorted(study_ids)[:_NAMED])}). Correct the data set, or take them off "
                "the list and score the earlier models again"
            )
    return frozen
