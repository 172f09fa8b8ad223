"""Embed the training reports, their sentences, the labels' names and the indications' words."""

from radscribe.core import artifacts, schemas
from radscribe.core.params import Params
from radscribe.models.embeddings import SentenceEncoder, write_embeddings
from radscribe.text import tokenization
from stages.run import stage
from stages.targets import target_reader


@stage
def main(params: Params) -> None:
    train, reader = schemas.read(artifacts.TRAIN), target_reader(params)
    reports = [study["report"] for study in train]
    sentences = [
        tokenization.readable(one.tokens) for report in reports for one in reader.target(report)
    ]
    write_embeddings(
        artifacts.EMBEDDINGS,
        [*reports, *sentences, *reader.labeler.diseases, *reader.labeler.patterns],
        (study["indication"] for study in train),
        reader.allow_list.is_allowed,
        SentenceEncoder(params.active_profile.sentence_encoder),
    )


if __name__ == "__main__":
    main()
