"""Read the data set and the pools into a table of studies and a store of decoded images."""

import os
from pathlib import Path

from radscribe.core import artifacts
from radscribe.core.params import Params
from radscribe.data.disk_space import require_space
from radscribe.data.sources.ingest import ingest
from stages.run import stage


@stage
def main(params: Params) -> None:
    ingest(
        params.data,
        params.active_profile.images,
        # Queued and temporary experiments run in a copy of the workspace, and share its cache.
        cache=Path(os.environ.get("DVC_ROOT", ".")) / artifacts.CACHE,
        before_decoding=lambda n: require_space(n, params),
    )


if __name__ == "__main__":
    main()
