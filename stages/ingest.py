"""Read the data set and the pools into a table of studies and a store of decoded images."""

from radscribe.core.params import Params
from radscribe.data.disk_space import require_space
from radscribe.data.sources.ingest import ingest
from radscribe.data.splits.split import write_copies
from stages.run import cache_folder, stage


@stage
def main(params: Params) -> None:
    ingest(
        params.data,
        params.active_profile.images,
        cache=cache_folder(),
        before_decoding=lambda n: require_space(n, params),
    )
    write_copies(frozen_test=params.source.frozen_test)


if __name__ == "__main__":
    main()
