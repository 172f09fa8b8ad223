"""The student and the delivered model draft the test split, beside the first teacher's drafts."""

import json
from collections.abc import Iterator
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from radscribe.core import artifacts, schemas
from radscribe.core.arrays import RowFile, batches
from radscribe.core.params import Params
from radscribe.core.schemas import Row
from radscribe.evaluation.predictions import predict
from radscribe.models.classifier.frozen import use_feature_cache
from radscribe.models.drafter import Drafter
from radscribe.models.inference import Predictor
from radscribe.models.scorer.medclip import MedClip
from radscribe.text.labeler import Labeler
from radscribe.training import device
from stages.run import cache_folder, stage

INPUTS = ["study_id", "image_rows", "views", "indication", "age", "sex"]


class TestSplit:
    def __init__(self, params: Params, graphs: Path | None = None) -> None:
        """The `graphs` run on a CPU in float32, and spare it the import of timm and open_clip."""
        self.studies, self.store = schemas.read(artifacts.TEST, INPUTS), RowFile(artifacts.IMAGES)
        self._runtime = runtime = device.start(params.compute)
        self._graphs = graphs if runtime.device.type == "cpu" and not runtime.bfloat16 else None
        self._scorer = MedClip.load(artifacts.SCORER, self._graphs)
        self._batch_size = params.active_profile.decoding.batch_size

    def predictor(self, number: int, variant: str) -> Predictor:
        folder = artifacts.Round(number).variant(variant)
        drafter = Drafter.load(folder, Labeler(artifacts.PHRASES), self._graphs)
        for model in (drafter, self._scorer):
            use_feature_cache(model, cache_folder())
        return Predictor(drafter, self._runtime, self._batch_size, self._scorer)

    def drafts(self, number: int, variant: str, nearest: list[str]) -> Iterator[Row]:
        rows = predict(self.predictor(number, variant), self.studies, self.store)
        return (row | {"nearest_study_id": one} for row, one in zip(rows, nearest, strict=True))


@stage
def main(params: Params) -> None:
    schema, first = schemas.TEST_PREDICTIONS, schemas.read_arrow(artifacts.TEACHER_PREDICTIONS)
    drafted = {(0, v): first.filter(pc.field("model") == v) for v in ("alone", "ensemble")}
    nearest = drafted[0, "alone"]["nearest_study_id"].to_pylist()
    models = json.loads(artifacts.PROVENANCE.read_bytes())["models"]
    test = TestSplit(params, artifacts.GRAPHS)
    for number, variant in {tuple(model) for model in models.values()} - drafted.keys():
        parts = batches(test.drafts(number, variant, nearest), schemas.BATCH_ROWS)
        drafted[number, variant] = pa.concat_tables(pa.Table.from_pylist(p, schema) for p in parts)
    with schemas.writer(artifacts.TEST_PREDICTIONS, schema) as out:
        for name, key in models.items():
            names = pa.repeat(name, len(nearest))
            out.write_table(drafted[*key].set_column(0, "model", names).cast(schema))


if __name__ == "__main__":
    main()
