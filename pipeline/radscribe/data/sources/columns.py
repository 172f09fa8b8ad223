"""Which column of a user's table holds what."""

import re
from collections.abc import Iterable, Mapping

from radscribe.core.errors import InputError
from radscribe.core.params.data import ColumnParams
from radscribe.core.tables import Table, fold

WORKLIST_COLUMN, WORKLIST_MARK = "chosen_by", "radscribe worklist"

# The other headings of each role. A column that has the role's own name wins over them.
_HEADINGS = {
    "image": "image_path image_file image_name img img_path path file filename file_path "
    "dicom_path images",
    "accession": "accession_number accession_no accession_num acc_no",
    "study_uid": "study_instance_uid",
    "report": "report_text reports text radiology_report report_body report_file report_path",
    "findings": "findings_text section_findings",
    "impression": "impressions conclusion section_impression",
    "indication": "indications history clinical_history reason_for_exam",
    "study_id": "study exam_id",
    "patient_id": "patient subject_id subject mrn",
    "view": "view_position projection frontal_lateral",
    "split": "subset partition set",
    "age": "patient_age",
    "sex": "gender patient_sex patient_gender",
    "modality": "",
    "addendum": "addenda addendum_text",
}
_REPORT_EVENTS = (
    "last_updated updated last_modified modified signed verified finalized finalised authorized "
    "authorised approved issued reported dictated"
)
_REPORT_DATES = [
    *(
        f"{event}_{when} {when}_{event}"
        for event in (*_REPORT_EVENTS.split(), "report", "result")
        for when in ("datetime", "timestamp", "date", "at", "on", "time")
    ),
    _REPORT_EVENTS,
]
# A sheet often has several columns for one of these roles. The first heading here that it has wins.
_PREFERRED_HEADINGS = {
    "projection": "projection ap_pa pa_ap view_position",
    "scanner": "scanner scanner_model manufacturer_model_name manufacturer station_name",
    "site": "site hospital institution institution_name facility centre center",
    "year": "year study_year study_date exam_date examination_date acquisition_date date",
    "report_date": " ".join([*_REPORT_DATES, "report_version version revision timestamp date"]),
    "reader": "reader reader_id rad_id rater rater_id annotator annotator_id radiologist",
    "report_status": "report_status result_status status report_state report_type",
}
# These name an image only in a sheet that has no path, accession number or study UID.
_IMAGE_IDS = {"image": "image_index image_id img_id dicom_id image_filename image_file_name"}
_NAMES = "name patient_name first_name last_name surname radiologist referring_physician physician"
NAME_COLUMNS = tuple(_NAMES.split())
KEYS = ("image", "accession", "study_uid")
TEXTS = ("report", "findings", "impression")


def headings(given: ColumnParams | None) -> list[str]:
    usual = [name for role, others in _HEADINGS.items() for name in (role, *others.split())]
    named = given.model_dump(exclude_none=True).values() if given else ()
    return [*named, *usual, *_IMAGE_IDS["image"].split(), *NAME_COLUMNS]


def find_roles(table: Table, given: ColumnParams | None, *, strict: bool) -> dict[str, str]:
    """Map each role to its column. With `strict`, a given heading must be in the table."""
    named = given.model_dump(exclude_none=True) if given else {}
    roles = first_present(table.columns, {role: fold(heading) for role, heading in named.items()})
    for role, heading in named.items():
        if strict and role not in roles:
            raise InputError(
                f"source.columns.{role} is {heading!r}, but the columns of {table.path} are "
                + ", ".join(table.columns)
            )
    free = [column for column in table.columns if column not in roles.values()]
    for role, others in _HEADINGS.items():
        found = [role] if role in free else [name for name in others.split() if name in free]
        if role in roles or not found:
            continue
        if len(found) > 1:
            raise InputError(
                f"{table.path}: {' and '.join(found)} could each be the {role} column. "
                + _advice(role, given)
            )
        roles[role] = found[0]
    if not roles.keys() & KEYS:
        roles |= first_present(free, _IMAGE_IDS)
    roles = first_present(free, _PREFERRED_HEADINGS) | roles
    # The time of day may have a column of its own, as in `report_date` and `report_time`.
    time, is_date = re.subn(r"(?<![a-z])date(?![a-z])", "time", roles.get("report_date", ""))
    return roles | {"report_time": time} if is_date and time in table.columns else roles


def first_present(columns: Iterable[str], headings: Mapping[str, str]) -> dict[str, str]:
    """For each role, the first of its headings that is among `columns`."""
    by_letters = {column.replace("_", ""): column for column in columns}
    roles: dict[str, str] = {}
    for role, names in headings.items():
        for name in filter(by_letters.__contains__, names.replace("_", "").split()):
            roles.setdefault(role, by_letters[name])
    return roles


def lacks(table: Table, role: str, given: ColumnParams | None) -> str:
    """What to tell a user whose table has no `image` or no `report` column."""
    what = "image paths, accession numbers or study UIDs" if role == "image" else "reports"
    listed = ", ".join(table.columns)
    return f"{table.path} has no column of {what}; its columns are {listed}. {_advice(role, given)}"


def _advice(role: str, given: ColumnParams | None) -> str:
    return f"Head one `{role}`" + (f", or name it with source.columns.{role}" if given else "")


def image_key(cells: dict[str, str]) -> str:
    """The cell by which a row names its image."""
    return next((cells[role] for role in KEYS if cells.get(role)), "")
