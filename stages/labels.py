"""Read each training and validation report once, into the targets that every trainer learns,
and embed the training reports, their sentences and the labels' names."""

from itertools import chain

import pyarrow as pa

from radscribe.core import artifacts, schemas
from radscribe.core.arrays import batches
from radscribe.core.params import Params
from radscribe.models.embeddings import SentenceEncoder, write_embeddings
from radscribe.models.encoder.examples import read_examples
from radscribe.text import tokenization
from radscribe.text.deidentification.allow_list import AllowList
from radscribe.text.labeler import Labeler
from radscribe.text.targets.findings import LabelSet
from radscribe.text.targets.labels import read_reports
from radscribe.text.targets.sentences import SentenceReader
from stages.run import stage


def _read(reader: SentenceReader) -> None:
    # Under cross-validation, each study is in both.
    both = chain(schemas.each_row(artifacts.TRAIN), schemas.each_row(artifacts.VALIDATION))
    seen: set[str] = set()
    with (
        schemas.writer(artifacts.TARGETS, schemas.TARGETS) as targets,
        schemas.writer(artifacts.LABELS, schemas.LABELS) as labels,
        schemas.writer(artifacts.MENTIONS, schemas.MENTIONS) as mentions,
    ):
        for batch in batches(both, schemas.BATCH_ROWS):
            new = {study["study_id"]: study for study in batch if study["study_id"] not in seen}
            seen.update(new)
            read = read_reports(new.values(), reader)
            for out, rows in zip((targets, labels, mentions), read, strict=True):
                out.write_table(pa.Table.from_pylist(rows, out.schema))


@stage
def main(params: Params) -> None:
    profile, labeler = params.active_profile, Labeler(artifacts.PHRASES)
    model = profile.model
    _read(SentenceReader(labeler, model.drop_history, model.findings_first, deidentify=True))
    train = read_examples(artifacts.TRAIN, LabelSet.of(labeler, patterns=False))
    reports = [example.study["report"] for example in train]
    sentences = [tokenization.readable(s.split()) for example in train for s in example.sentences]
    write_embeddings(
        artifacts.EMBEDDINGS,
        [*reports, *sentences, *labeler.diseases, *labeler.patterns],
        (example.study["indication"] for example in train),
        AllowList(labeler).is_allowed,
        SentenceEncoder(profile.sentence_encoder, params.compute.device),
    )
