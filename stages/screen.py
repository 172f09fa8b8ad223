"""Screen the images: keep those that are no frontal chest out of the pool, and find the
validation and test images that are also among the pretraining films."""

from radscribe.core import artifacts, schemas
from radscribe.core.arrays import RowFile
from radscribe.core.files import write_json
from radscribe.core.params import Params
from radscribe.core.progress import say, warn
from radscribe.data.splits.duplicates import overlap
from radscribe.selftraining.screening import fit_on_films, screen_pool
from stages.run import stage


@stage
def main(params: Params) -> None:
    studies, store = schemas.read(artifacts.STUDIES), RowFile(artifacts.IMAGES)
    # A run that starts from another's pretraining has only the films that that one held out.
    paths = artifacts.PRETRAINING_IMAGES, artifacts.PRETRAINED / "held_out/images.npy"
    stores = (RowFile(path) for path in paths if path.exists())
    public = max(stores, key=len, default=None)
    screened_out = []
    if check := fit_on_films(studies, store, public, params.seed):
        check.save(artifacts.INPUT_CHECK)
        if params.use.pool_screening and (screened_out := [*screen_pool(check, studies, store)]):
            say(f"{len(screened_out):,} pool studies are kept out: see {artifacts.SCREENED_OUT}")
    else:
        write_json(artifacts.INPUT_CHECK / "none.json", {"fitted": False})
        warn("too few reported images are known to be frontal, so inputs will not be checked")
    schemas.write(artifacts.SCREENED_OUT, screened_out, schemas.SCREENED_OUT)

    thumbnails = artifacts.PRETRAINED / artifacts.THUMBNAILS
    copies = overlap(RowFile(thumbnails), studies, store) if thumbnails.exists() else []
    rows = (dict(zip(schemas.PRETRAINING_OVERLAP.names, copy, strict=True)) for copy in copies)
    schemas.write(artifacts.PRETRAINING_OVERLAP, rows, schemas.PRETRAINING_OVERLAP)
    if copies:
        warn(
            f"{len(copies):,} pretraining films are also validation or test images, so the scores "
            f"will be too high: see {artifacts.PRETRAINING_OVERLAP}"
        )
