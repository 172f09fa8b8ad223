"""Label the training and validation reports."""

from radscribe import layout, schemas
from radscribe.labeler import Labeler
from radscribe.params import Params
from radscribe.targets.labels import label_rows
from stages.run import stage


@stage
def main(params: Params) -> None:
    studies = schemas.read(layout.TRAIN) + schemas.read(layout.VALIDATION)
    labels, mentions = label_rows(studies, Labeler(layout.PHRASES))
    schemas.write(layout.LABELS, labels, schemas.LABELS)
    schemas.write(layout.MENTIONS, mentions, schemas.MENTIONS)


if __name__ == "__main__":
    main()
