"""Embed the training reports, their sentences, the labels' names and the indications' words."""

from radscribe import layout, schemas, text
from radscribe.embeddings import SentenceEncoder, write_embeddings
from radscribe.labeler import Labeler
from radscribe.params import Params
from radscribe.targets.sentences import SentenceReader
from stages.run import stage


@stage
def main(params: Params) -> None:
    train, labeler = schemas.read(layout.TRAIN), Labeler(layout.PHRASES)
    reports = [study["report"] for study in train]
    reader = SentenceReader(labeler, params.sizes.model.drop_history)
    sentences = [text.readable(one.tokens) for report in reports for one in reader.target(report)]
    write_embeddings(
        layout.EMBEDDINGS,
        [*reports, *sentences, *labeler.diseases, *labeler.patterns],
        (study["indication"] for study in train),
        SentenceEncoder(params.sizes.sentence_encoder),
    )


if __name__ == "__main__":
    main()
