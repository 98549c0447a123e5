"""A whole evaluation: several recipes on the same splits."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from facespace import limits
from facespace_server.evaluation.comparison import Result, evaluate, usual_recipes
from facespace_server.evaluation.faces import Faces, Progress
from facespace_server.evaluation.splits import Plan
from facespace_server.evaluation.sweeps import Rank, Sweep, sweep
from facespace_server.evaluation.uncalibrated import Workbench
from facespace_server.imaging import Networks
from facespace_server.recognition.recipe import CheckedRecipe
from facespace_server.recognition.training import starter

MOST_SWEPT = 500_000_000


@dataclass(frozen=True)
class Study:
    faces: Faces
    plan: Plan
    results: list[Result]
    sweeps: list[Sweep]
    notes: tuple[str, ...]


def run_study(
    faces: Faces,
    plan: Plan,
    named: Sequence[CheckedRecipe],
    ranks: Sequence[Rank],
    false_match_rate: float,
    networks: Networks,
    progress: Progress = lambda stage, done: None,
) -> Study:
    """Try the `named` recipes, or else the usual ones at this rate, and sweep them over `ranks`."""
    recipes = named or [
        replace(recipe, false_match_rate=false_match_rate) for recipe in usual_recipes(faces.layout)
    ]
    unranked = [replace(each, rank=None, energy=None) for each in recipes if each.method != "auto"]
    swept = list(dict.fromkeys(unranked)) if ranks else []
    pairs = len(ranks) * sum(len(split.enrolled) * len(split.probes) for split in plan.closed)
    remedy = "It could take hours. Ask for fewer ranks, or fewer probes."
    limits.check(f"A sweep of {len(ranks):,} ranks", pairs, MOST_SWEPT, "comparisons", remedy)

    def stage(number: int, name: str) -> Callable[[float], None]:
        return lambda done: progress(name, (number + done) / (len(recipes) + len(swept)))

    results = [
        evaluate(faces, plan, each, networks, lenient=not named, advance=stage(number, str(each)))
        for number, each in enumerate(recipes)
    ]
    sweeps = [
        sweep(Workbench.of(faces, each, networks), plan, each, ranks, stage(n, f"Sweeping {each}"))
        for n, each in enumerate(swept, len(recipes))
    ]
    # Only auto would use a network unasked, so only it is told that there is none.
    untrained = starter(faces.layout, networks) if len(unranked) < len(recipes) else None
    advice = untrained.report.notes if untrained else ()
    return Study(faces, plan, results, sweeps, (*plan.notes, *advice))
