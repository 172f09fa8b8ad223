"""A report's text as it would read if it had been right the first time."""

from collections.abc import Iterator, Sequence, Set

from radscribe.text import tokenization
from radscribe.text.labeler import ReportLabels, addenda
from radscribe.text.labeler.labels import findings_of
from radscribe.text.labeler.lexicon import split_sentences
from radscribe.text.targets.sentences import built_in_reader, findings_in, states_nothing


def amended(sections: Sequence[str], addendum: str, original: str) -> list[str]:
    """The sections and then the addendum, without what the `original` report's addenda overrule.

    Each sentence on a corrected finding gives way to stock words for what is finally said of it.
    """
    final = built_in_reader().labeler.label(original)
    written = split_sentences(addendum)
    if any(addenda.VOID in addenda.corrections_in(sentence) for sentence in written):
        sections = [""] * len(sections)
    elif not final.overruled:
        return [*sections, addendum]
    texts = [_corrected(split_sentences(section), final) for section in sections]
    # A sentence such as "It is on the left, not the right" means nothing once the report is right.
    remarks = [s for s in written if not (addenda.corrections_in(s) and states_nothing(s))]
    return [*texts, _corrected(remarks, final, _names_in(" ".join(texts)) & final.overruled)]


def _corrected(sentences: list[str], final: ReportLabels, said: Set[str] = frozenset()) -> str:
    wrong = [sentence for sentence in sentences if _is_outdated(sentence, final)]
    kept = "".join(s for s in sentences if s not in wrong and any(map(str.isalpha, s)))
    lost = set().union(*map(_names_in, wrong)) - said - findings_in(kept).keys()
    return tokenization.joined([kept.strip(" ;"), *_restated(lost, final)])


def _is_outdated(sentence: str, final: ReportLabels) -> bool:
    """Whether it names a corrected finding, other than to state plainly what is finally found."""
    stated, found = findings_in(sentence), findings_of(final.mentions)
    return any(
        name not in found or stated.get(name) != found[name] or addenda.corrections_in(sentence)
        for name in _names_in(sentence) & final.overruled
    )


def _names_in(text: str) -> set[str]:
    labels = built_in_reader().labeler.label(text)
    return {mention.label for mention in labels.mentions} | labels.other_abnormalities


def _restated(names: set[str], final: ReportLabels) -> Iterator[str]:
    reader = built_in_reader()
    for name in sorted(names):
        if name in final.found:
            yield tokenization.readable(reader.restated(name, final).tokens)
        elif name in final.other_abnormalities:
            yield f"There is {name}."
        elif name in reader.parse(denial := f"No {name.lower()}.").denies:
            yield denial
