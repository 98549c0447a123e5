"""Searching for the probes of a split, and the rates that follow."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from statistics import fmean, stdev

from facespace import Outcome, Rate
from facespace_server.evaluation.dataset import samples_of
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
    nearest: Hit | None = None
    rank: int | None = None  # of the right subject, from 1; None past DEEPEST_RANK
    outcome: Outcome | None = None
    threshold: float | None = None

    @property
    def accepted(self) -> bool:
        return self.outcome is Outcome.MATCH

    def within(self, rank: int) -> bool:
        return self.rank is not None and self.rank <= rank


def search_probes(
    recogniser: Recogniser,
    split: Split,
    advance: Callable[[float], None] = lambda done: None,
    *,
    calibrated: bool = True,
) -> Iterator[ProbeResult]:
    """Each probe's result, found as the server would. `advance` is told the share done.

    Unless the model is `calibrated`, only its ranking counts.
    """
    enrolled = split.subject_ids
    for start in range(0, len(split.probes), BATCH):
        advance(start / len(split.probes))
        probes = split.probes[start : start + BATCH]
        usable = {probe: frames for probe in probes if (frames := samples_of(probe.frames))}
        if split.sequences:
            found = [recogniser.identify_sequence(each, DEEPEST_RANK) for each in usable.values()]
        else:
            found = recogniser.identify([sample for [sample] in usable.values()], DEEPEST_RANK)
        decisions = dict(zip(usable, found, strict=True))
        for probe in probes:
            known = probe.subject_id in enrolled
            if (decision := decisions.get(probe)) is None:
                yield ProbeResult(probe, known, outcome=Outcome.NO_FACE)
                continue
            ranks = {hit.subject_id: rank for rank, hit in enumerate(decision.hits, 1)}
            nearest = decision.hits[0] if decision.hits else None
            result = ProbeResult(probe, known, nearest, ranks.get(probe.subject_id))
            if calibrated:
                result = replace(result, outcome=decision.outcome, threshold=decision.threshold)
            yield result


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
    def groups(self) -> dict[str, Score]:
        """The score of each repeat, or probe set."""
        return {name: Score(answers) for name, answers in _by_group(self.answers).items()}

    @property
    def deviation(self) -> float | None:
        """The standard deviation of the groups' rank-1 rates."""
        shares = [group.rank(1).value for group in self.groups.values()]
        return stdev(shares) if len(shares) > 1 else None
