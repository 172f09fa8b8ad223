"""Beam search over the pool, and the MedCLIPScore of every pair (REMOTE, section 2.3)."""

from pathlib import Path
from typing import TYPE_CHECKING

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import torch

from radscribe.core import schemas
from radscribe.core.arrays import RowFile
from radscribe.models.inference import Predictor
from radscribe.training.device import Runtime
from radscribe.training.shards import run_in_shards

if TYPE_CHECKING:
    from radscribe.models.scorer.medclip import MedClip

_SHARD = 256


def generate(
    path: Path, predictor: Predictor, pool: pa.Table, diverse: bool, number: int, scratch: Path
) -> None:
    labeler, diseases = predictor.drafter.labeler, predictor.drafter.encoder.config.labels.diseases

    def write(shard: slice, part: Path) -> None:
        studies = pool[shard].to_pylist()
        rows = (
            {
                "round": number,
                "study_id": study["study_id"],
                "image_path": study["image_path"],
                "beam": beam,
                "report": written.report,
                "log_prob": written.log_prob,
                "findings": sorted(labeler.label(written.report).found),
                "probabilities": drafted.probabilities.tolist(),
                "probability": list(zip(diseases, drafted.probabilities.tolist(), strict=False)),
            }
            for study, drafted in zip(
                studies, predictor.draft(studies, all_inputs=True, diverse=diverse), strict=True
            )
            for beam, written in enumerate(drafted.beams)
        )
        schemas.write(part, rows, schemas.GENERATED)

    shard_size = max(_SHARD, predictor.batch_size)
    parts = run_in_shards(
        write,
        len(pool),
        shard_size,
        scratch / "pairs.parquet",
        predictor.runtime,
        "Writing pseudo-reports",
    )
    _join(parts, path, schemas.GENERATED, predictor.runtime)


def score(
    path: Path,
    generated: Path,
    scorer: "MedClip",
    pool: pa.Table,
    embeddings: RowFile,
    runtime: Runtime,
    scratch: Path,
) -> None:
    source = schemas.open_table(generated)
    rows = pc.index_in(source.read(["study_id"])["study_id"], pool["study_id"]).to_numpy()
    starts = [0]
    for group in range(source.num_row_groups):
        starts.append(starts[-1] + source.metadata.row_group(group).num_rows)

    def write(groups: slice, part: Path) -> None:
        pairs = source.read_row_groups(range(groups.start, groups.stop))
        images = torch.from_numpy(embeddings.take(rows[starts[groups.start] : starts[groups.stop]]))
        with runtime.autocast():
            reports = scorer.encode_reports(pairs["report"].to_pylist())
        for name, values in scorer.judge(images.to(runtime.device), reports).items():
            pairs = pairs.append_column(name, pa.array(values, pa.float64()))
        pq.write_table(pairs, part)

    parts = run_in_shards(
        write, source.num_row_groups, 8, scratch / "scores.parquet", runtime, "Scoring pairs"
    )
    _join(parts, path, schemas.SCORED, runtime)


def _join(parts: list[Path], path: Path, schema: pa.Schema, runtime: Runtime) -> None:
    if runtime.is_main_process:
        with schemas.writer(path, schema) as out:
            for part in parts:
                out.write_table(pq.ParquetFile(part).read().cast(schema))
