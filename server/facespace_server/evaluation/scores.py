"""What each probe was told, and the rates that follow."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from statistics import fmean, stdev

from facespace import Outcome, Rate
from facespace_server.evaluation.dataset import LabelledFace, samples_of
from facespace_server.evaluation.splits import Probe, Split
from facespace_server.recognition.calibration.rates import rate_of
from facespace_server.recognition.corpus import BATCH
from facespace_server.recognition.index import Hit
from facespace_server.recognition.recogniser import Recogniser

DEEPEST_RANK = 20


@dataclass(frozen=True, slots=True)
class ProbeResult:
    """A refused probe has no `nearest`. A search with no threshold has no `outcome`."""

    probe: Probe
    known: bool
    nearest: Hit | None
    rank: int | None  # of the right subject, from 1; None past DEEPEST_RANK
    outcome: Outcome | None
    threshold: float | None

    @property
    def accepted(self) -> bool:
        return self.outcome is Outcome.MATCH

    def within(self, rank: int) -> bool:
        return self.rank is not None and self.rank <= rank


Verdict = tuple[Outcome | None, list[Hit], float | None]
Search = Callable[[list[list[LabelledFace]]], Iterable[Verdict]]
"""Gives an outcome, the nearest subjects and a threshold for the frames of each of some probes."""


def search_by(recogniser: Recogniser, sequences: bool, *, decides: bool = True) -> Search:
    """Searches as the server does. Unless it `decides`, only the ranking counts."""

    def search(probes: list[list[LabelledFace]]) -> list[Verdict]:
        if sequences:
            found = [recogniser.identify_sequence(samples_of(p), DEEPEST_RANK) for p in probes]
        else:
            found = recogniser.identify(samples_of([face for [face] in probes]), DEEPEST_RANK)
        return [
            (d.outcome, d.hits, d.threshold) if decides else (None, d.hits, None) for d in found
        ]

    return search


def ask(
    search: Search, split: Split, advance: Callable[[float], None] = lambda done: None
) -> Iterator[ProbeResult]:
    """An answer for each probe, in order. `advance` is told the share done."""
    known = split.subject_ids
    for start in range(0, len(split.probes), BATCH):
        advance(start / len(split.probes))
        probes = split.probes[start : start + BATCH]
        usable = [[face for face in probe.frames if face.sample] for probe in probes]
        verdicts = iter(search([frames for frames in usable if frames]) if any(usable) else ())
        for probe, frames in zip(probes, usable, strict=True):
            outcome, hits, threshold = next(verdicts) if frames else (Outcome.NO_FACE, [], None)
            ranks = {hit.subject_id: rank for rank, hit in enumerate(hits, 1)}
            nearest, subject_id = next(iter(hits), None), probe.subject_id
            yield ProbeResult(
                probe, subject_id in known, nearest, ranks.get(subject_id), outcome, threshold
            )


def _by_group(answers: Sequence[ProbeResult]) -> dict[str, list[ProbeResult]]:
    groups = defaultdict(list)
    for answer in answers:
        groups[answer.probe.group].append(answer)
    return groups


def rate(answers: Sequence[ProbeResult], holds: Callable[[ProbeResult], bool]) -> Rate:
    """The mean, over the groups, of the share of `answers` for which something `holds`."""
    share = fmean(fmean(map(holds, group)) for group in _by_group(answers).values())
    # Searching for the same face again, in another split, is no new evidence.
    trials = len({answer.probe.frames[0] for answer in answers})
    return replace(rate_of(round(share * trials), trials), value=share)


@dataclass(frozen=True)
class Score:
    """The answers to some probes of enrolled people. A refused probe is an error."""

    answers: Sequence[ProbeResult]

    @property
    def correct(self) -> int:
        return sum(answer.within(1) for answer in self.answers)

    def rank(self, k: int) -> Rate:
        """How often the right subject is among the nearest `k`."""
        return rate(self.answers, lambda answer: answer.within(k))

    @property
    def groups(self) -> dict[str, "Score"]:
        """The score of each repeat, or probe set."""
        return {name: Score(answers) for name, answers in _by_group(self.answers).items()}

    @property
    def deviation(self) -> float | None:
        """Of rank-1, between the groups."""
        shares = [group.rank(1).value for group in self.groups.values()]
        return stdev(shares) if len(shares) > 1 else None
