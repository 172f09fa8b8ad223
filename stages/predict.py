"""The delivered model, the teacher, the supervised model and the student draft the test split."""

import json

from radscribe.core import artifacts, schemas
from radscribe.core.params import Params
from radscribe.evaluation.predictions import predict
from radscribe.models.drafter import Drafter
from radscribe.models.encoder.inputs import Pixels, open_images
from radscribe.models.inference import Predictor, ProbeScores
from radscribe.models.scorer.inputs import ScorerImages
from radscribe.models.scorer.medclip import MedClip
from radscribe.text.labeler import Labeler
from radscribe.training import device
from stages.run import cache_folder, stage


@stage
def main(params: Params) -> None:
    runtime, labeler = device.start(params.compute), Labeler(artifacts.PHRASES)
    profile, columns = params.active_profile, ["image_rows", "views", "indication", "age", "sex"]
    test, train = (
        schemas.read(path, ["study_id", *columns]) for path in (artifacts.TEST, artifacts.TRAIN)
    )
    scorer = MedClip.load(artifacts.SCORER).to(runtime.device)
    pixels = Pixels(artifacts.IMAGES, profile.encoder.lateral)
    scorer_images = ScorerImages(scorer, pixels, cache_folder(), runtime)
    scorer_images.prepare(test)
    image_vectors = scorer_images.encode(test)
    images = open_images(artifacts.IMAGES, artifacts.FEATURES, profile)
    probes = ProbeScores.open(artifacts.PROBE_SCORES)

    models = json.loads(artifacts.PROVENANCE.read_bytes())["models"]
    drafted = {}
    for number, variant in sorted({tuple(model) for model in models.values()}):
        drafter = Drafter.load(artifacts.Round(number).model, labeler)
        if variant == "alone":
            drafter.ensemble = None
        predictor = Predictor(drafter, images, probes, profile.decoding.batch_size, runtime)
        # Only the delivered model's nearest training images are used, for a baseline.
        known = train if [number, variant] == models["best"] else []
        drafted[number, variant] = predict(predictor, test, known, scorer, image_vectors)
    rows = (row | {"model": name} for name, key in models.items() for row in drafted[*key])
    schemas.write(artifacts.TEST_PREDICTIONS, rows, schemas.TEST_PREDICTIONS)


if __name__ == "__main__":
    main()
