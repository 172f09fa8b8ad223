"""Read each training and validation report once, into the targets that every trainer learns."""

from itertools import chain

import pyarrow as pa

from radscribe.core import artifacts, schemas
from radscribe.core.arrays import batches
from radscribe.core.params import Params
from radscribe.text.targets.labels import read_reports
from stages.run import stage
from stages.targets import target_reader


@stage
def main(params: Params) -> None:
    # Under cross-validation, each study is in both.
    both = chain(schemas.each_row(artifacts.TRAIN), schemas.each_row(artifacts.VALIDATION))
    seen: set[str] = set()
    reader = target_reader(params)
    with (
        schemas.writer(artifacts.TARGETS, schemas.TARGETS) as targets,
        schemas.writer(artifacts.LABELS, schemas.LABELS) as labels,
        schemas.writer(artifacts.MENTIONS, schemas.MENTIONS) as mentions,
    ):
        for batch in batches(both, schemas.BATCH_ROWS):
            new = {one["study_id"]: one for one in batch if one["study_id"] not in seen}
            seen.update(new)
            read = read_reports(new.values(), reader)
            for out, rows in zip((targets, labels, mentions), read, strict=True):
                out.write_table(pa.Table.from_pylist(rows, out.schema))


if __name__ == "__main__":
    main()
