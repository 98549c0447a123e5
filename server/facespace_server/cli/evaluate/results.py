"""An evaluation as tables, as JSON and as CSV."""

import io
from collections.abc import Iterator, Sequence
from math import prod
from pathlib import Path
from typing import Any

from facespace import Rate
from facespace_server.cli import output
from facespace_server.cli.files.folders import Skipped
from facespace_server.cli.output import dimensions
from facespace_server.evaluation.scores import Score
from facespace_server.evaluation.study import RecipeResult, Study
from facespace_server.evaluation.sweeps import Sweep, SweepPoint
from facespace_server.evaluation.uncalibrated import ReconstructionErrors
from facespace_server.wording import count

_SHOWN = 10
_ERROR_COLUMNS = ("training error", "test error")
_CSV_COLUMNS = (
    *("recipe", "set", "probe", "frames", "subject", "known", "nearest", "nearest_sample"),
    *("distance", "rank", "correct", "outcome", "threshold", "refusal"),
)


def print_tables(study: Study, skipped: Sequence[Skipped]) -> None:
    layout, results = study.faces.layout, study.results
    people = count(len({face.subject_id for face in study.faces.gallery}), "person", "people")
    output.say(
        f"{count(len(study.faces.gallery), 'sample')} of {people} "
        f"({layout.framing}, {dimensions(layout.shape)}): {study.plan.description}."
    )
    _section(
        "Is the right person the nearest, or among the nearest five? (95% intervals)",
        ("recipe", "correct", "rank-1", "rank-5"),
        [(str(result.recipe), *_score_cells(result.score)) for result in results],
    )
    if len(groups := list(results[0].score.groups)) > 1:
        _section(
            "Rank-1 of each repeat or probe set. The rates above are their means.",
            ("recipe", *(Path(group).name for group in groups[:_SHOWN]), "deviation"),
            [(str(result.recipe), *_group_cells(result.score)) for result in results],
        )
    if study.plan.open:
        _section(
            "At the threshold that each model chose, with strangers among the probes",
            ("recipe", "strangers accepted", "known accepted"),
            [
                (str(r.recipe), _rate(r.strangers_accepted), _rate(r.known_accepted))
                for r in results
            ],
        )
    _section(
        "Size, normalised reconstruction error and time",
        ("recipe", "features", *_ERROR_COLUMNS, "training", "a probe"),
        [
            (str(r.recipe), dimensions(r.feature_shape), *_losses(r.losses), *_times(r))
            for r in results
        ],
    )
    for sweep in study.sweeps:
        _section(
            f"{sweep.recipe} by rank. The best is optimistic: these same probes chose it.",
            ("rank", "features", "correct", "rank-1", "rank-5", *_ERROR_COLUMNS, " "),
            [_sweep_row(sweep, point) for point in sweep.points],
        )
    for result in results:
        if result.recipe.chooses_rank:
            rank = dimensions(result.chosen.rank or ())
            output.note(
                f"{result.recipe} chose rank {rank} from the first split's enrolled samples."
            )
    for note in study.notes:
        output.note(note)
    refusals = [output.about(label, why) for label, why in _refused(study)]
    _note_files("Refused {}; each refused probe counts as an error:", refusals)
    copies = [
        f"{label} repeats {original}{'' if same else ', which is under another name'}."
        for label, original, same in study.faces.copies
    ]
    _note_files("Left out {}, so that no face is both enrolled and searched for:", copies)
    _note_files("Skipped {}:", [output.about(label, why) for label, why in skipped])


def as_json(study: Study, skipped: Sequence[Skipped]) -> dict[str, Any]:
    return {
        "framing": study.faces.layout.framing,
        "shape": study.faces.layout.shape,
        "subjects": len({face.subject_id for face in study.faces.gallery}),
        "samples": len(study.faces.gallery),
        "split": study.plan.description,
        "results": [_result(result) for result in study.results],
        "sweeps": [
            {
                "recipe": str(sweep.recipe),
                "points": [_point(point) for point in sweep.points],
                "optimistic_best": _point(sweep.best),
            }
            for sweep in study.sweeps
        ],
        "notes": study.notes,
        "refused": _refused(study),
        "copies": study.faces.copies,
        "skipped": skipped,
    }


def as_csv(study: Study) -> bytes:
    file = io.StringIO()
    output.write_csv(file, _CSV_COLUMNS, _probe_rows(study))
    # Without the byte order mark, Excel reads names in the local code page.
    return file.getvalue().encode("utf-8-sig")


def _probe_rows(study: Study) -> Iterator[tuple[object, ...]]:
    names, labels = study.faces.names, {face.id: face.label for face in study.faces}
    gallery = {face.subject_id for face in study.faces.gallery}
    for result in study.results:
        strangers = [each for each in result.open_answers if each.probe.subject_id not in gallery]
        for answer in (*result.score.answers, *strangers):
            (group, frames), hit = answer.probe, answer.nearest
            nearest: tuple[object, ...] = ("", "", "")
            if hit:
                nearest = (names[hit.subject_id], labels[hit.sample_id], hit.distance)
            probe = (group, frames[0].label, len(frames), names[answer.probe.subject_id])
            correct = int(answer.within(1)) if answer.known else None
            decision = (answer.outcome, answer.threshold, "" if hit else frames[0].refusal)
            row = (*probe, int(answer.known), *nearest, answer.rank, correct, *decision)
            yield (str(result.recipe), *row)


def _result(result: RecipeResult) -> dict[str, Any]:
    return {
        "recipe": str(result.recipe),
        "chosen": str(result.chosen),
        **_score(result.score),
        "rank1_deviation": result.score.deviation,
        "sets": {name: _score(score) for name, score in result.score.groups.items() if name},
        "strangers_accepted": result.strangers_accepted,
        "known_accepted": result.known_accepted,
        "feature_shape": result.feature_shape,
        "features": prod(result.feature_shape),
        "reconstruction_error": result.losses,
        "training_seconds": result.training_seconds,
        "probe_seconds": result.probe_seconds,
    }


def _point(point: SweepPoint) -> dict[str, Any]:
    size = {"rank": point.rank, "features": point.features}
    return size | _score(point.score) | {"reconstruction_error": point.losses}


def _score(score: Score) -> dict[str, Any]:
    counts = {"probes": len(score.answers), "correct": score.correct}
    return counts | {"rank1": score.rank(1), "rank5": score.rank(5)}


def _sweep_row(sweep: Sweep, point: SweepPoint) -> tuple[object, ...]:
    mark = "best (optimistic)" if point is sweep.best else " "
    cells = *_score_cells(point.score), *_losses(point.losses)
    return dimensions(point.rank), point.features, *cells, mark


def _refused(study: Study) -> list[Skipped]:
    return [Skipped(face.label, face.refusal) for face in study.faces if face.refusal]


def _section(title: str, columns: Sequence[str], rows: Sequence[Sequence[object]]) -> None:
    output.say()
    output.say(title)
    output.table(columns, rows)


def _note_files(heading: str, lines: Sequence[str]) -> None:
    output.note_list(heading.format(count(len(lines), "file")), lines, _SHOWN)


def _score_cells(score: Score) -> tuple[str | None, ...]:
    return f"{score.correct:,}/{len(score.answers):,}", _rate(score.rank(1)), _rate(score.rank(5))


def _group_cells(score: Score) -> list[str]:
    shares = [group.rank(1).value for group in score.groups.values()]
    return [f"{share:.1%}" for share in (*shares[:_SHOWN], score.deviation)]


def _rate(rate: Rate | None) -> str | None:
    return f"{rate.value:6.1%} ({100 * rate.low:.1f}-{100 * rate.high:.1f})" if rate else None


def _losses(losses: ReconstructionErrors) -> list[str | None]:
    return [None if loss is None else f"{loss:.4f}" for loss in losses]


def _times(result: RecipeResult) -> tuple[str, str]:
    return f"{result.training_seconds:.2f} s", f"{1000 * result.probe_seconds:.2f} ms"
