"""`facespace evaluate`."""

from pathlib import Path
from typing import Annotated

import typer

from facespace_server.cli import output
from facespace_server.cli.evaluate.options import ComparisonFlags, SplitFlags
from facespace_server.cli.files import saving
from facespace_server.cli.options import (
    DEFAULT_DATA,
    AsJson,
    Data,
    FramingName,
    NamePattern,
    NetworksFolder,
    grouped,
    networks_folder,
)
lazy from facespace_server.cli.evaluate import inputs, results
lazy from facespace_server.evaluation.dataset import load_dataset
lazy from facespace_server.evaluation.study import run_study
lazy from facespace_server.imaging import Framing, Networks
lazy from facespace_server.report import render_study
lazy from facespace_server.threads import blas_threads_for, limited_blas


@grouped
def evaluate(
    folder: Annotated[
        Path, typer.Argument(help="A folder with a folder for each person, or a labelled .npz.")
    ],
    split_flags: SplitFlags,
    comparison: ComparisonFlags,
    name_pattern: NamePattern = None,
    framing: FramingName = None,
    csv: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write a row for each probe and recipe.")
    ] = None,
    report: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write an HTML page of figures.")
    ] = None,
    data: Data = DEFAULT_DATA,
    networks: NetworksFolder = None,
    as_json: AsJson = False,
) -> None:
    """Compare recipes on your own faces: by default auto, PCA, Fisherfaces, 2DPCA, BDPCA, MPCA."""
    named, ranks = comparison.named(), comparison.ranks()
    split_flags.check()
    if framing not in (None, "photo", "cropped", "tensor"):
        raise typer.BadParameter(f"{framing!r} is not photo, cropped or tensor.")
    for target in filter(None, (csv, report)):
        if target.is_dir() or not target.parent.is_dir():
            raise typer.BadParameter(f"Cannot write {target}. Name a file in a folder that exists.")
        if target.suffix.lower() in (".npy", ".npz") and target.exists():
            raise typer.BadParameter(f"That would overwrite the arrays in {target}. Name another.")

    given_framing = Framing(framing) if framing else None
    loaded = Networks(networks_folder(data, networks))
    gallery, probe_sets, skipped = inputs.list_items(folder, split_flags, name_pattern)
    with output.progress("Reading") as advance:
        with limited_blas(1):
            faces = load_dataset(gallery, probe_sets, given_framing, loaded, advance)
        plan = inputs.plan_of(faces, split_flags, named)
        study = run_study(faces, plan, named, ranks, comparison.false_match_rate, loaded, advance)

    if as_json:
        output.print_json(results.as_json(study, skipped))
    else:
        results.print_tables(study, skipped)
    if csv:
        saving.save_bytes(csv, results.as_csv(study))
        output.note(f"Wrote {csv}.")
    if report:
        with output.progress("Drawing the report", measured=False), blas_threads_for(faces.values):
            page = render_study(study, loaded, folder.resolve().name)
        saving.save_bytes(report, page.encode(errors="replace"))
        output.note(f"Wrote {report}. It shows faces and names.")
