"""Choose the round that is best on validation, and only then draft the test split with it."""

import pyarrow as pa
import pyarrow.compute as pc

from radscribe.core import artifacts, schemas
from radscribe.core.arrays import batches
from radscribe.core.files import write_json
from radscribe.core.params import ROUND_SLOTS, Params
from radscribe.core.progress import say
from radscribe.core.tables import write_csv
from radscribe.selftraining.provenance import provenance
from radscribe.selftraining.rounds import summarise
from stages.predict_teacher import TestSplit
from stages.run import stage


@stage
def main(params: Params) -> None:
    rounds = summarise(ROUND_SLOTS)
    record = provenance(params, rounds)
    say(f"{record['stopped']} The best model is round {record['round']}'s.")
    write_json(artifacts.PROVENANCE, record)
    schemas.write(artifacts.ROUNDS, rounds, schemas.ROUNDS)
    write_csv(artifacts.ROUNDS_PLOT, list(rounds[0]), [list(row.values()) for row in rounds])

    schema, first = schemas.TEST_PREDICTIONS, schemas.read_arrow(artifacts.TEACHER_PREDICTIONS)
    drafted = {(0, v): first.filter(pc.field("model") == v) for v in ("alone", "ensemble")}
    nearest, test = drafted[0, "alone"]["nearest_study_id"].to_pylist(), TestSplit(params)
    for number, variant in set(record["models"].values()) - drafted.keys():
        parts = batches(test.drafts(number, variant, nearest), schemas.BATCH_ROWS)
        drafted[number, variant] = pa.concat_tables(pa.Table.from_pylist(p, schema) for p in parts)
    with schemas.writer(artifacts.TEST_PREDICTIONS, schema) as out:
        for name, model in record["models"].items():
            names = pa.repeat(name, len(nearest))
            out.write_table(drafted[model].set_column(0, "model", names).cast(schema))
