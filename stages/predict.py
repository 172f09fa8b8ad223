"""The best model, the teacher and the best student draft the test split."""

import json

from radscribe.core import artifacts, schemas
from radscribe.core.params import Params
from radscribe.evaluation.predictions import predict
from radscribe.models.drafter import Drafter
from radscribe.models.encoder.inputs import Pixels, open_images
from radscribe.models.inference import Runner
from radscribe.models.scorer.medclip import MedClip
from radscribe.models.scorer.training import encode_studies
from radscribe.text.labeler import Labeler
from radscribe.training import device
from stages.run import stage


@stage
def main(params: Params) -> None:
    runtime, labeler = device.start(params.compute), Labeler(artifacts.PHRASES)
    columns = ["study_id", "image_rows", "indication", "age", "sex"]
    test, train = schemas.read(artifacts.TEST, columns), schemas.read(artifacts.TRAIN, columns)
    scorer = MedClip.load(artifacts.SCORER).to(runtime.device)
    scorer_images = encode_studies(scorer, test, Pixels(artifacts.IMAGES), runtime)
    images = open_images(artifacts.IMAGES, artifacts.FEATURES)
    rounds = {"best": json.loads(artifacts.PROVENANCE.read_bytes())["round"], "teacher": 0}
    if students := schemas.read(artifacts.ROUNDS)[1:]:
        rounds["student"] = max(students, key=lambda row: row["score"])["round"]
    drafted = {}
    for number in set(rounds.values()):
        drafter = Drafter.load(artifacts.Round(number).model, labeler)
        runner = Runner(drafter, images, params.active_profile.decoding.batch_size, runtime)
        drafted[number] = predict(runner, test, train, scorer, scorer_images)
    rows = (row | {"model": model} for model, number in rounds.items() for row in drafted[number])
    schemas.write(artifacts.TEST_PREDICTIONS, rows, schemas.TEST_PREDICTIONS)


if __name__ == "__main__":
    main()
