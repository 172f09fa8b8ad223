"""The studies whose images have no report."""

from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from radscribe.core import schemas


def read_pool(studies: Path) -> pa.Table:
    return schemas.open_table(studies).read().filter(pc.field("split") == "pool")
