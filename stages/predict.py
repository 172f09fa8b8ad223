"""The best model, the teacher and the best student draft the test split."""

import json

from radscribe import layout, schemas
from radscribe.compute import device
from radscribe.drafting.batches import Runner
from radscribe.drafting.drafter import Drafter
from radscribe.drafting.held_out import predict
from radscribe.encoder.inputs import Pixels, open_images
from radscribe.labeler import Labeler
from radscribe.params import Params
from radscribe.scorer.medclip import MedClip
from radscribe.scorer.training import encode_studies
from stages.run import stage


@stage
def main(params: Params) -> None:
    runtime, labeler = device.start(params.compute), Labeler(layout.PHRASES)
    columns = ["study_id", "image_rows", "indication", "age", "sex"]
    test, train = schemas.read(layout.TEST, columns), schemas.read(layout.TRAIN, columns)
    scorer = MedClip.load(layout.SCORER).to(runtime.device)
    scorer_images = encode_studies(scorer, test, Pixels(layout.IMAGES), runtime)
    images = open_images(layout.IMAGES, layout.FEATURES)
    rounds = {"best": json.loads(layout.PROVENANCE.read_bytes())["round"], "teacher": 0}
    if students := schemas.read(layout.ROUNDS)[1:]:
        rounds["student"] = max(students, key=lambda row: row["score"])["round"]
    drafted = {}
    for number in set(rounds.values()):
        drafter = Drafter.load(layout.Round(number).model, labeler)
        runner = Runner(drafter, images, params.sizes.decoding.batch_size, runtime)
        drafted[number] = predict(runner, test, train, scorer, scorer_images)
    rows = (row | {"model": model} for model, number in rounds.items() for row in drafted[number])
    schemas.write(layout.TEST_PREDICTIONS, rows, schemas.TEST_PREDICTIONS)


if __name__ == "__main__":
    main()
