"""METEOR 1.5, from the program and tables that pycocoevalcap ships.

pycocoevalcap's own wrapper waits for ever on a Java that dies, so the program is run from here,
once for all pairs and under a time limit. It gives each pair's alignment counts.
"""

import gzip
import hashlib
import io
import re
import shutil
import subprocess
import tempfile
import zlib
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np
from pycocoevalcap.meteor import meteor as wrapper

from radscribe.core.files import atomic_write
from radscribe.evaluation.metrics.tally import Array, ratio

_HOME = Path(wrapper.__file__).parent
START_SECONDS = 120.0
SECONDS_PER_PAIR = 0.1
# Java runs only briefly, so its optimizing compiler would cost more time than it saves.
_JAVA_OPTIONS = ("-Xmx2G", "-Dfile.encoding=UTF-8", "-XX:TieredStopAtLevel=1")

# The English ranking parameters of Denkowski and Lavie (2014), which the program defaults to.
_ALPHA, _BETA, _GAMMA, _DELTA = 0.85, 0.2, 0.6, 0.75
_MATCHER_WEIGHTS = np.array([1.0, 0.6, 0.8, 0.6])  # exact, stem, synonym, paraphrase

# The program's counts for one pair. Every two columns are the draft's, then the reference's.
_COLUMNS = 23
_WORDS, _FUNCTION_WORDS, _MATCHES = slice(0, 2), slice(2, 4), slice(4, 20)
_CHUNKS, _MATCHED_WORDS = 20, slice(21, 23)


class MeteorUnavailable(Exception):
    """METEOR could not be scored. The message gives the reason in one line."""


def meteor_counts(drafts: Sequence[str], references: Sequence[str], cache: Path | None) -> Array:
    """[pairs, 23] counts of tokenized pairs, whose sums `meteor` turns into a score."""
    java = shutil.which("java")
    if java is None:
        raise MeteorUnavailable("it needs Java, and no `java` is on PATH")
    pairs = list(zip(drafts, references, strict=True))
    rows = {pair: row for row, pair in enumerate(dict.fromkeys(pairs))}
    with tempfile.TemporaryDirectory() as folder:
        paraphrases = Path(folder) / "paraphrases.gz"
        usable = _paraphrases(_words(drafts), _words(references), cache or Path(folder))
        paraphrases.write_bytes(gzip.compress(usable, 1))
        counts = _align(java, paraphrases, list(rows))
    # METEOR has no fragmentation penalty for a pair that matches exactly.
    whole = (counts[:, _MATCHED_WORDS] == counts[:, _WORDS]).all(axis=1) & (counts[:, _CHUNKS] == 1)
    counts[whole, _CHUNKS] = 0
    return counts[[rows[pair] for pair in pairs]]


def meteor(sums: Array) -> Array:
    """The corpus score of each row of summed counts."""
    by_kind = np.array([_DELTA, 1 - _DELTA])  # content words, function words
    matches = sums[:, _MATCHES].reshape(-1, len(_MATCHER_WEIGHTS), 2, 2)
    matched = np.einsum("smkt,m,k->st", matches, _MATCHER_WEIGHTS, by_kind)
    function_words = sums[:, _FUNCTION_WORDS]
    words = by_kind[0] * (sums[:, _WORDS] - function_words) + by_kind[1] * function_words
    precision, recall = ratio(matched, words, 0).T
    mean = ratio(precision * recall, _ALPHA * precision + (1 - _ALPHA) * recall, 0)
    fragmentation = ratio(sums[:, _CHUNKS], sums[:, _MATCHED_WORDS].mean(axis=1), 0)
    return mean * (1 - _GAMMA * fragmentation**_BETA)


def _paraphrases(drafted: set[bytes], referred: set[bytes], cache: Path) -> bytes:
    """The entries of the paraphrase table that use only these words.

    No other entry can match, and dropping them here is much quicker than letting Java load all
    five million. Those with a phrase in the references' words are kept for the next drafts.
    """
    kept = cache / f"{hashlib.sha256(b' '.join(sorted(referred))).hexdigest()}.gz"
    try:
        possible = gzip.decompress(kept.read_bytes())
    except (OSError, EOFError, zlib.error):  # It is missing or damaged.
        possible = b""
    if not possible:
        possible = b"".join(
            probability + first + second
            for probability, first, second in _entries(_HOME / "data" / "paraphrase-en.gz")
            if referred.issuperset(first.split()) or referred.issuperset(second.split())
        )
        with atomic_write(kept) as partial:
            partial.write_bytes(gzip.compress(possible, 1))
    known = drafted | referred
    return b"".join(
        probability + first + second
        for probability, first, second in _entries(kept)
        if known.issuperset((first + second).split())
    )


def _words(texts: Iterable[str]) -> set[bytes]:
    text = " ".join(set(texts))
    # The program splits words again, at hyphens and at letters that it does not know.
    pieces = {piece for word in (r"\S+", r"\w+", r"[a-z\d]+") for piece in re.findall(word, text)}
    return {piece.encode() for piece in (*pieces, "-")}


def _entries(table: Path) -> Iterator[tuple[bytes, bytes, bytes]]:
    """An entry is three lines: a probability and two phrases."""
    with io.BufferedReader(gzip.open(table), 2**20) as lines:
        yield from zip(lines, lines, lines, strict=True)


def _align(java: str, paraphrases: Path, pairs: list[tuple[str, str]]) -> Array:
    command = [java, *_JAVA_OPTIONS, "-jar", str(_HOME / wrapper.METEOR_JAR)]
    limit = START_SECONDS + SECONDS_PER_PAIR * len(pairs)
    try:
        done = subprocess.run(
            [*command, "-", "-", "-stdio", "-l", "en", "-norm", "-a", str(paraphrases)],
            input="".join(f"SCORE ||| {reference} ||| {draft}\n" for draft, reference in pairs),
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            timeout=limit,
        )
    except subprocess.TimeoutExpired:
        raise MeteorUnavailable(f"Java gave no answer in {limit:.0f} s") from None
    except OSError as error:
        raise MeteorUnavailable(f"Java did not start ({error.strerror})") from None
    # The virtual machine may print warnings of its own among the answers.
    answers = re.findall(rf"^(?:[\d.]+ ){{{_COLUMNS - 1}}}[\d.]+$", done.stdout, re.MULTILINE)
    if done.returncode or len(answers) != len(pairs):
        said = (done.stderr.strip() or done.stdout.strip() or "no message").splitlines()[0]
        raise MeteorUnavailable(f"Java failed with status {done.returncode} ({said[:200]})")
    return np.array([answer.split() for answer in answers], float)
