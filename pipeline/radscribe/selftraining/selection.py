"""Applies the filter to the scored pairs, and weighs those that it keeps for the student."""

from pathlib import Path

import duckdb
import pyarrow as pa

from radscribe.core import schemas
from radscribe.core.params.profile import SelectionParams
from radscribe.selftraining.filters import FILTERS

# A pair's weight is the product of three factors. The weights of an image's pairs sum to 1. Those
# of one text sum to at most `max_repeats`.
# Then pairs are grouped by their rarest finding, and each group
# is brought toward the share that it has among the human reports, unless `max_boost` is null.
_BALANCED = """
with prevalence as (select label, count(*) as cases from human group by label),
human_groups as (
    select arg_min(p.label, (p.cases, p.label)) as kind
    from human_studies left join human using (study_id) left join prevalence p using (label)
    group by study_id
),
wanted as (select kind, count(*) / sum(count(*)) over () as share from human_groups group by kind),
kinds as (
    select findings, arg_min(p.label, (p.cases, p.label)) as kind
    from (select findings, unnest(findings) as label from (select distinct findings from kept))
    left join prevalence p using (label) group by findings
),
by_image as (
    select file_row_number, hash(report) as text, kind,
        1 / count(*) over (partition by study_id) as weight
    from kept left join kinds using (findings)
),
by_text as (
    select file_row_number, kind,
        weight * least(1, $max_repeats::double / sum(weight) over (partition by text)) as weight
    from by_image
),
boosts as (
    select got.kind, if($max_boost is null, 1,
        least($max_boost::double, coalesce(wanted.share / got.share, 1))) as boost
    from (select kind, sum(weight) / sum(sum(weight)) over () as share
        from by_text group by kind) got
    left join wanted on wanted.kind is not distinct from got.kind
)
select file_row_number, round(weight * boost, 9) as weight
from by_text join boosts on boosts.kind is not distinct from by_text.kind
order by file_row_number
"""
_PLAIN = "select file_row_number, 1::double as weight from kept order by file_row_number"


def select_pairs(
    selected: Path, scored: Path, tau: float, params: SelectionParams, human: dict[str, set[str]]
) -> None:
    """Write the pairs of `scored` that `tau` keeps. `human` has each reported study's findings."""
    with duckdb.connect(config={"memory_limit": "1GB"}) as db:
        pairs = db.read_parquet(str(scored), file_row_number=True)
        FILTERS[params.filter](pairs, tau).create_view("kept")
        if params.balance:
            found = [
                {"study_id": key, "label": one} for key, labels in human.items() for one in labels
            ]
            db.register("human", pa.Table.from_pylist(found, schemas.LABELS))
            db.register("human_studies", pa.table({"study_id": pa.array(list(human), pa.string())}))
            db.execute(
                _BALANCED, {"max_repeats": params.max_repeats, "max_boost": params.max_boost}
            )
        else:
            db.execute(_PLAIN)
        kept = db.fetchnumpy()
    rows, weights, start = kept["file_row_number"], kept["weight"], 0
    with schemas.writer(selected, schemas.SELECTED) as out:
        for batch in schemas.open_table(scored).iter_batches():
            first, end = rows.searchsorted([start, start + len(batch)])
            part = batch.take(pa.array(rows[first:end] - start))
            out.write_batch(
                part.append_column("weight", pa.array(weights[first:end])).cast(schemas.SELECTED)
            )
            start += len(batch)
