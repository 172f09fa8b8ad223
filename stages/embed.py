"""Embed the training reports, their sentences, the labels' names and the indications' words."""

from radscribe.core import artifacts, schemas
from radscribe.core.params import Params
from radscribe.models.embeddings import SentenceEncoder, write_embeddings
from radscribe.text import tokenization
from radscribe.text.labeler import Labeler
from radscribe.text.targets.sentences import SentenceReader
from stages.run import stage


@stage
def main(params: Params) -> None:
    train, labeler = schemas.read(artifacts.TRAIN), Labeler(artifacts.PHRASES)
    reports = [study["report"] for study in train]
    reader = SentenceReader(labeler, params.active_profile.model.drop_history)
    sentences = [
        tokenization.readable(one.tokens) for report in reports for one in reader.target(report)
    ]
    write_embeddings(
        artifacts.EMBEDDINGS,
        [*reports, *sentences, *labeler.diseases, *labeler.patterns],
        (study["indication"] for study in train),
        SentenceEncoder(params.active_profile.sentence_encoder),
    )


if __name__ == "__main__":
    main()
