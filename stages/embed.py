"""Embed the training reports, their sentences, the labels' names and the indications' words."""

from radscribe.core import artifacts
from radscribe.core.params import Params
from radscribe.models.embeddings import SentenceEncoder, write_embeddings
from radscribe.models.encoder.examples import read_examples
from radscribe.text import tokenization
from radscribe.text.deidentification.allow_list import AllowList
from radscribe.text.labeler import Labeler
from radscribe.text.targets.findings import LabelSet
from stages.run import stage


@stage
def main(params: Params) -> None:
    labeler = Labeler(artifacts.PHRASES)
    train = read_examples(artifacts.TRAIN, LabelSet.of(labeler, patterns=False))
    reports = [example.study["report"] for example in train]
    sentences = [tokenization.readable(s.split()) for one in train for s in one.sentences]
    write_embeddings(
        artifacts.EMBEDDINGS,
        [*reports, *sentences, *labeler.diseases, *labeler.patterns],
        (example.study["indication"] for example in train),
        AllowList(labeler).is_allowed,
        SentenceEncoder(params.active_profile.sentence_encoder, params.compute.device),
    )


if __name__ == "__main__":
    main()
