"""`facespace watch`."""

import os
import signal
import sys
import threading
from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from datetime import datetime
from pathlib import Path
from typing import Annotated, Any

import typer

import facespace
from facespace import UnavailableError, Visit, limits
from facespace_server.cli import output
from facespace_server.cli.connection import GalleryConnection
from facespace_server.cli.options import FalseMatchRate, check_one_format, grouped
from facespace_server.cli.output import Exit
lazy from facespace_server.cli.files.video import Camera, Frame, VideoFile, open_source
lazy from facespace_server.cli.files.video_annotation import AnnotatedCopy

_LIVE_LINE = "{:<19}  {:>7}  {:<9}  {}"
_USUAL_COPY = Path("annotated.mp4")


@grouped
def watch(
    server: GalleryConnection,
    # A list, or the parser would print a second argument back, with any password in it.
    arguments: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="SOURCE",
            help="A video file, a webcam's number such as 0, or an rtsp:// or http:// address.",
            show_default="$FACESPACE_SOURCE",
        ),
    ] = None,
    arrivals: Annotated[
        bool, typer.Option("--arrivals", help="Also print each name as soon as it is sure.")
    ] = False,
    label: Annotated[
        str | None,
        typer.Option(help="The camera's name in sightings.", show_default="the file or the host"),
    ] = None,
    false_match_rate: FalseMatchRate = None,
    annotate: Annotated[
        bool, typer.Option("--annotate", help="Write a copy with boxes and names drawn on.")
    ] = False,
    target: Annotated[
        Path | None,
        typer.Option("--output", "-o", help="Write that copy here.", show_default=str(_USUAL_COPY)),
    ] = None,
    as_csv: Annotated[bool, typer.Option("--csv", help="Print CSV: a row a visit.")] = False,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON: a line a visit.")] = False,
) -> None:
    """List who comes before a camera, or in a video: a line for each visit. Ctrl-C stops it."""
    given = _one_source(arguments)
    check_one_format(as_csv, as_json)
    with ExitStack() as stack:
        gallery = stack.enter_context(server.open())
        source = stack.enter_context(open_source(given))
        stack.enter_context(_stopping_on_signals(source.stopped))
        copy = None
        if annotate or target:
            copy = AnnotatedCopy(target or _USUAL_COPY, given, source.fps)
            stack.callback(copy.close)
        is_live = not isinstance(source, VideoFile)
        # Lines that scroll by on the terminal would break a bar.
        hide_progress = (as_csv or as_json) and sys.stdout.isatty()
        if label is None:  # A file's name need not be valid Unicode.
            label = output.printable(source.name)[-limits.SOURCE_CHARACTERS :]
        visits = _visits(
            gallery,
            source,
            copy,
            hide_progress,
            arrivals=arrivals,
            label=label,
            false_match_rate=false_match_rate,
        )
        if as_json:
            _print_json_lines(visits)
        elif as_csv:
            _print_csv(visits, is_live=is_live)
        elif is_live:
            _print_live_table(visits)
        else:
            _print_table(visits)
    if isinstance(source, VideoFile):
        if source.stopped.is_set():
            raise typer.Exit(Exit.INTERRUPTED)
        if source.is_cut_short:
            read, whole = _position(source.seconds), _position(source.duration)
            output.note(f"Only {read} of {whole} could be read. {source.name} may be truncated.")
            raise typer.Exit(Exit.PARTLY_DONE)


def _one_source(arguments: list[str] | None) -> str:
    """The variable is read here, because the parser would split it at each space."""
    first, *others = arguments or [os.environ.get("FACESPACE_SOURCE", "")]
    if others:
        raise typer.BadParameter("Give one source. To name the annotated copy, use --output.")
    if not first:
        raise typer.BadParameter("Give a source, or set FACESPACE_SOURCE.")
    return first


def _visits(
    gallery: facespace.Gallery,
    source: VideoFile | Camera,
    copy: AnnotatedCopy | None,
    hide_progress: bool,
    **options: Any,
) -> Iterator[Visit]:
    """Once the server has answered, a camera waits for it, however long it is away."""
    has_answered = False

    def on_faces(faces: Sequence[Visit]) -> None:
        nonlocal has_answered
        has_answered = True
        if copy:
            copy.faces = faces

    while True:
        frames = source.frames()
        if isinstance(source, VideoFile):
            frames = _with_progress(frames, source, hide_progress)
        try:
            with closing(frames):
                recorded = copy.recording(frames) if copy else frames
                yield from gallery.watch(recorded, on_faces=on_faces, **options)
            return
        except UnavailableError as error:
            if isinstance(source, VideoFile) or not has_answered or source.stopped.is_set():
                raise
            output.note(f"{error} Trying again.")


def _with_progress(frames: Iterable[Frame], file: VideoFile, hidden: bool) -> Generator[Frame]:
    stage = f"Watching {file.name}"
    with output.progress(stage, measured=bool(file.duration), hidden=hidden) as advance:
        for seconds, image in frames:
            advance(stage, seconds / file.duration if file.duration else 0)
            yield seconds, image


@contextmanager
def _stopping_on_signals(stopped: threading.Event) -> Iterator[None]:
    """The first signal ends the frames, so that the last visits are printed. A second is obeyed."""

    def restore() -> None:
        for number, handler in usual.items():
            signal.signal(number, handler)

    def stop(*_: object) -> None:
        restore()
        stopped.set()

    usual = {number: signal.signal(number, stop) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        yield
    finally:
        restore()


def _print_json_lines(visits: Iterable[Visit]) -> None:
    for visit in visits:
        times = {"start": round(visit.start, 3), "end": round(visit.end, 3)}
        output.print_json({"subject": visit.subject} | output.json_value(visit) | times)


def _print_csv(visits: Iterable[Visit], *, is_live: bool) -> None:
    def when(seconds: float) -> object:
        return _clock(seconds) if is_live else round(seconds, 3)

    def rows() -> Iterator[tuple[object, ...]]:
        for visit in visits:
            times = when(visit.start), when(visit.end) if visit.ended else None
            distance = visit.candidates[0].distance if visit.candidates else None
            problems = ", ".join(visit.quality.problems)
            yield (
                *times,
                visit.outcome,
                visit.subject,
                distance,
                visit.threshold,
                problems,
                visit.id,
            )
            sys.stdout.flush()

    columns = "start", "end", "outcome", "subject", "distance", "threshold", "problems", "id"
    output.write_csv(sys.stdout, columns, rows())


def _print_table(visits: Iterable[Visit]) -> None:
    """In the order of their coming. If the watch fails, those so far are still printed."""
    ended: list[Visit] = []
    try:
        ended.extend(visit for visit in visits if visit.ended)
    finally:
        rows = [
            (_position(visit.start), _position(visit.end), visit.outcome, _who(visit))
            for visit in sorted(ended, key=lambda visit: visit.start)
        ]
        if rows:
            output.table(("start", "end", "outcome", "subject"), rows)
    if not rows:
        output.note("Nobody came into view.")


def _print_live_table(visits: Iterable[Visit]) -> None:
    typer.secho(_LIVE_LINE.format("start", "seconds", "outcome", "subject"), bold=True)
    for visit in visits:
        stay = f"{visit.end - visit.start:.1f}" if visit.ended else "-"
        outcome = visit.outcome if visit.ended else "arrived"
        output.say(_LIVE_LINE.format(_clock(visit.start), stay, outcome, _who(visit)))
        sys.stdout.flush()


def _who(visit: Visit) -> str:
    problems = ", ".join(visit.quality.problems)
    return visit.subject or (f"- ({problems})" if problems else "-")


def _position(seconds: float) -> str:
    """Such as "0:01:02.5"."""
    minutes, tenths = divmod(round(10 * seconds), 600)
    return f"{minutes // 60}:{minutes % 60:02}:{tenths / 10:04.1f}"


def _clock(seconds: float) -> str:
    return f"{datetime.fromtimestamp(seconds):%Y-%m-%d %H:%M:%S}"
