"""Find the validation and test images that are also among the pretraining films."""

from radscribe.core import artifacts, schemas
from radscribe.core.arrays import RowFile
from radscribe.core.params import Params
from radscribe.core.progress import warn
from radscribe.data.splits.duplicates import overlap
from stages.run import stage


@stage
def main(params: Params) -> None:
    found = []
    if (thumbnails := artifacts.PRETRAINED / artifacts.THUMBNAILS).exists():
        studies = schemas.read(artifacts.STUDIES, ["study_id", "split", "image_rows"])
        found = overlap(RowFile(thumbnails), studies, RowFile(artifacts.IMAGES))
    rows = (dict(zip(schemas.PRETRAINING_OVERLAP.names, one, strict=True)) for one in found)
    schemas.write(artifacts.PRETRAINING_OVERLAP, rows, schemas.PRETRAINING_OVERLAP)
    if found:
        warn(
            f"{len(found):,} pretraining films are also validation or test images, so the scores "
            f"will be too high: see {artifacts.PRETRAINING_OVERLAP}"
        )


if __name__ == "__main__":
    main()
