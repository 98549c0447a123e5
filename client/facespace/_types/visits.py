"""What watching a camera gives back."""

from dataclasses import dataclass

from facespace._types.results import Box, Candidate, Outcome, Quality


@dataclass(frozen=True, slots=True)
class Visit:
    """One person's stay before a camera. It is true only for a match.

    `start` and `end` are in the frames' seconds. Until it has `ended`, `end` and `box` are those
    of the latest frame; after that, `box` is that of its best view. `explanation` says why there
    is no name, and `pending` that it is too early to call the face a stranger's.
    """

    id: str
    outcome: Outcome
    start: float
    end: float
    ended: bool
    pending: bool
    explanation: str
    box: Box
    quality: Quality
    candidates: tuple[Candidate, ...]
    threshold: float
    model_version: int

    @property
    def matched(self) -> bool:
        return self.outcome is Outcome.MATCH

    @property
    def subject(self) -> str | None:
        """The name, or None unless it is a match."""
        return self.candidates[0].subject if self.matched else None

    def __bool__(self) -> bool:
        return self.matched

    def __repr__(self) -> str:
        until = f"to {self.end:.1f}" if self.ended else "on"
        return f"<Visit {self.outcome}: subject={self.subject!r}, from {self.start:.1f} s {until}>"
