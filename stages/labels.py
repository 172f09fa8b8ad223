"""Read each training and validation report once, into the targets that every trainer learns."""

from radscribe.core import artifacts, schemas
from radscribe.core.params import Params
from radscribe.text.targets.labels import read_reports
from stages.run import stage
from stages.targets import target_reader


@stage
def main(params: Params) -> None:
    both = schemas.read(artifacts.TRAIN) + schemas.read(artifacts.VALIDATION)
    studies = {study["study_id"]: study for study in both}  # Cross-validation has each in both.
    targets, labels, mentions = read_reports(studies.values(), target_reader(params))
    schemas.write(artifacts.TARGETS, targets, schemas.TARGETS)
    schemas.write(artifacts.LABELS, labels, schemas.LABELS)
    schemas.write(artifacts.MENTIONS, mentions, schemas.MENTIONS)


if __name__ == "__main__":
    main()
