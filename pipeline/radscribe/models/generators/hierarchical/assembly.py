"""Whole reports from each topic's sentences.

No topic depends on the words before it, so the likeliest reports are combinations of each
sentence's own beams. For the same reason, two topics often lead to one statement.
"""

from dataclasses import dataclass

from radscribe.models.generators.beam import BeamConfig
from radscribe.text.targets.sentences import Sentence

Options = list[tuple[Sentence, float]]
"""A topic's sentences, each with its log-probability."""


@dataclass(frozen=True)
class Report:
    sentences: tuple[Sentence, ...] = ()
    topics: tuple[int, ...] = ()
    log_prob: float = 0.0
    length: int = 0

    def then(self, sentence: Sentence, topic: int, log_prob: float) -> "Report":
        return Report(
            (*self.sentences, sentence),
            (*self.topics, topic),
            self.log_prob + log_prob,
            self.length + len(sentence.tokens),
        )


def best_reports(topics: list[Options], stop: int, search: BeamConfig) -> list[Report]:
    """Topics from `stop` on are used only while a report is shorter than `search.min_tokens`."""
    reports = [Report()]
    for topic, options in enumerate(topics):
        longer: list[Report] = []
        for report in reports:
            goes_on = topic < stop or report.length < search.min_tokens
            longer += [
                report.then(sentence, topic, log_prob)
                for sentence, log_prob in options
                if goes_on and (not search.block_repeats or _is_new(sentence, report.sentences))
            ] or [report]
        longer.sort(key=lambda one: -one.log_prob / max(one.length, 1) ** search.length_penalty)
        distinct: dict[tuple[Sentence, ...], Report] = {}
        for report in longer:
            distinct.setdefault(report.sentences, report)
        reports = list(distinct.values())[: search.beams]
    return reports


def _is_new(sentence: Sentence, earlier: tuple[Sentence, ...]) -> bool:
    """It repeats no sentence, and is not only about diseases that have been dealt with."""
    about = sentence.asserts or sentence.denies
    said = {disease for one in earlier for disease in one.asserts or one.denies}
    return sentence not in earlier and not (about and about <= said)
