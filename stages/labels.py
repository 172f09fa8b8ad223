"""Label the training and validation reports."""

from radscribe.core import artifacts, schemas
from radscribe.core.params import Params
from radscribe.text.labeler import Labeler
from radscribe.text.targets.labels import label_rows
from stages.run import stage


@stage
def main(params: Params) -> None:
    both = schemas.read(artifacts.TRAIN) + schemas.read(artifacts.VALIDATION)
    studies = {study["study_id"]: study for study in both}  # Cross-validation has each in both.
    labels, mentions = label_rows(studies.values(), Labeler(artifacts.PHRASES))
    schemas.write(artifacts.LABELS, labels, schemas.LABELS)
    schemas.write(artifacts.MENTIONS, mentions, schemas.MENTIONS)


if __name__ == "__main__":
    main()
