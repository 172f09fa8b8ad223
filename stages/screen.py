"""Learn what an ordinary frontal film looks like here, and keep other images out of the pool."""

import numpy as np

from radscribe.core import artifacts, schemas
from radscribe.core.arrays import RowFile
from radscribe.core.params import Params
from radscribe.core.progress import say, warn
from radscribe.selftraining.rounds import write_json
from radscribe.selftraining.screening import fit_on_films, screen_pool
from stages.run import stage


@stage
def main(params: Params) -> None:
    studies, store = schemas.read(artifacts.STUDIES), RowFile(artifacts.IMAGES)
    has_public = artifacts.PRETRAINING_IMAGES.exists()
    public = np.load(artifacts.PRETRAINING_IMAGES, mmap_mode="r") if has_public else None
    screened_out = []
    if check := fit_on_films(studies, store, public, params.seed):
        check.save(artifacts.INPUT_CHECK)
        if params.use.pool_screening and (screened_out := [*screen_pool(check, studies, store)]):
            say(f"{len(screened_out):,} pool studies are kept out: see {artifacts.SCREENED_OUT}")
    else:
        write_json(artifacts.INPUT_CHECK / "none.json", {"fitted": False})
        warn("too few reported images are known to be frontal, so inputs will not be checked")
    schemas.write(artifacts.SCREENED_OUT, screened_out, schemas.SCREENED_OUT)


if __name__ == "__main__":
    main()
