"""CPU time to check and reword one candidate report, on Open-i's sentences.

    python -m benchmarks.checking OPENI_FOLDER

The folder holds R2Gen's annotation.json. Recombined training reports stand in for a decoder's
beams. The digest of the results shows whether two commits write the same text.
"""

import json
import sys
import time
import zlib
from collections import Counter
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import numpy as np

from radscribe.models.generators.beam import Beam
from radscribe.models.generators.checking import Checker, Unchecked
from radscribe.models.generators.consensus import NgramCounts
from radscribe.models.generators.grounding import known_sentences
from radscribe.models.generators.vocabulary import Vocabulary
from radscribe.text.labeler import Labeler
from radscribe.text.targets.findings import LabelSet
from radscribe.text.targets.recombination import Recombiner
from radscribe.text.targets.sentences import SentenceReader

_WARM_UP, _TIMED, _BEAMS = 1000, 500, 4
_STOCK_SENTENCES = 150  # as many as a trained model keeps


def measure(folder: Path) -> dict[str, float]:
    texts = [
        one["report"] for one in json.loads((folder / "annotation.json").read_bytes())["train"]
    ]
    reader = SentenceReader(Labeler(), drop_history=True, findings_first=True, deidentify=True)
    reports = [reader.target(text) for text in texts]
    tokens = [[token for sentence in report for token in sentence.tokens] for report in reports]
    vocabulary = Vocabulary.of((token for report in tokens for token in report), 1)
    ngrams = NgramCounts.of(texts, vocabulary.words)
    counts = Counter(" ".join(sentence.tokens) for report in reports for sentence in report)
    commonest = sorted(ngrams.sentences, key=counts.__getitem__)[-_STOCK_SENTENCES:]
    ngrams = replace(ngrams, sentences=tuple(sorted(commonest)))
    decoding = SimpleNamespace(ngrams=ngrams, known_sentences=known_sentences(tokens))
    checker = Checker(vocabulary, reader, decoding)  # type: ignore[arg-type]
    labels = LabelSet.of(reader.labeler, patterns=False)
    recombiner, rng = Recombiner(reports, reader), np.random.default_rng(0)

    def search() -> Unchecked:
        drawn = [recombiner.draw(rng) for _ in range(2 * _BEAMS)]
        written = [[token for sentence in report for token in sentence.tokens] for report in drawn]
        beams = [Beam(ids, 0.0) for ids in vocabulary.encode(written, 200).tolist()]
        rows = labels.attributes(m for sentence in drawn[0] for m in sentence.mentions).tolist()
        findings = {d: tuple(row) for d, row in zip(labels.diseases, rows, strict=True) if row[0]}
        return Unchecked(beams[:_BEAMS], findings, beams[_BEAMS:], 1)

    searches = [search() for _ in range(_WARM_UP + _TIMED)]
    results, seconds = [], []
    for batch in (searches[:_WARM_UP], searches[_WARM_UP:]):
        start = time.process_time()
        results += [checker.check(unchecked)[0].report for unchecked in batch]
        seconds.append((time.process_time() - start) / len(batch))
    return {
        "first_ms": 1000 * seconds[0],
        "later_ms": 1000 * seconds[1],
        "digest": zlib.crc32("\n".join(results).encode()),
    }


if __name__ == "__main__":
    print(json.dumps(measure(Path(sys.argv[1])), indent=2))
