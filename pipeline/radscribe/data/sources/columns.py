"""Which column of a user's table holds what."""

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
    "report_status": "report_status result_status status report_state report_type",
}
_NAMES = "name patient_name first_name last_name surname radiologist referring_physician physician"
NAME_COLUMNS = tuple(_NAMES.split())
KEYS = ("image", "accession", "study_uid")
TEXTS = ("report", "findings", "impression")


def headings(given: ColumnParams) -> list[str]:
    usual = [name for role, others in _HEADINGS.items() for name in (role, *others.split())]
    return [*given.model_dump(exclude_none=True).values(), *usual, *NAME_COLUMNS]


def find_roles(table: Table, given: ColumnParams, *, strict: bool) -> dict[str, str]:
    """Map each role to its column. With `strict`, a given heading must be in the table."""
    roles = {}
    by_letters = {column.replace("_", ""): column for column in table.columns}
    for role, heading in given.model_dump(exclude_none=True).items():
        if column := by_letters.get(fold(heading).replace("_", "")):
            roles[role] = column
        elif strict:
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
                f"{table.path}: {' and '.join(found)} could each be the {role} column; "
                f"say which with source.columns.{role}"
            )
        roles[role] = found[0]
    for role, names in _PREFERRED_HEADINGS.items():
        present = (by_letters.get(name.replace("_", "")) for name in names.split())
        if role not in roles and (column := next((c for c in present if c in free), None)):
            roles[role] = column
    return roles


def image_key(cells: dict[str, str]) -> str:
    """The cell by which a row names its image."""
    return next((cells[role] for role in KEYS if cells.get(role)), "")
