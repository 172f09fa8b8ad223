"""What 8-bit arithmetic changes in a teacher's drafts. Run it in a workspace after `dvc repro`.

The test split is drafted in float32 and then as the pool is. The decoder is quantised whatever its
width. Differences are 8 bits minus float32, with paired 95% intervals.
"""

import json

from benchmarks.study.records import difference
from radscribe.core import artifacts, params, schemas
from radscribe.core.schemas import Row
from radscribe.models.acceleration.int8_linear import quantise_linears
from radscribe.models.acceleration.models import quantise_drafter
from radscribe.models.drafter import Drafter
from radscribe.models.encoder.inputs import open_pixels
from radscribe.models.generators.decoder import Decoder
from radscribe.models.inference import Predictor, ProbeScores
from radscribe.selftraining.pool import read_pool
from radscribe.text.labeler import Labeler
from radscribe.training.device import Runtime


def main() -> None:
    profile, runtime = params.load().active_profile, Runtime(int8=True)
    test = sorted(schemas.read(artifacts.TEST), key=lambda study: study["study_id"])
    drafter = Drafter.load(artifacts.Round(0).model, Labeler(artifacts.PHRASES))
    pixels, probes = (
        open_pixels(artifacts.IMAGES, profile),
        ProbeScores.open(artifacts.PROBE_SCORES),
    )
    predictor = Predictor(drafter, pixels, probes, profile.decoding.batch_size, runtime)
    labels = drafter.encoder.config.labels.names

    def drafts() -> list[Row]:
        return [
            {
                "report": one.beams[0].report,
                "probabilities": zip(labels, one.probabilities.tolist(), strict=True),
            }
            for one in predictor.draft(test)
        ]

    exact, rows = drafts(), [views[0] for views in read_pool()["image_rows"].to_pylist()]
    quantise_drafter(drafter, pixels, rows, runtime, artifacts.CACHE)
    for decoder in [one for one in drafter.modules() if isinstance(one, Decoder)]:
        quantise_linears(decoder)
    fast = drafts()
    same = sum(a["report"] == b["report"] for a, b in zip(fast, exact, strict=True))
    print(json.dumps(difference(fast, exact) | {"same_text": same / len(test)}, indent=2))


if __name__ == "__main__":
    main()
