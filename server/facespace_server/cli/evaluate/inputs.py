"""From the command line of `facespace evaluate` to the samples and their splits."""

from dataclasses import replace
from pathlib import Path

from facespace_server.cli.evaluate.options import SplitFlags, SplitKind
from facespace_server.cli.files.folders import Entry, Listing, Skipped, find_images, find_people
from facespace_server.evaluation import splits
from facespace_server.evaluation.dataset import Dataset, DatasetItem
from facespace_server.recognition.recipe import CheckedRecipe

_REPEATS = 5
# The most fits of leave-one-out. A fit that makes a choice by cross-validation costs many others.
_PLAIN_FITS, _CHOOSING_FITS = 400, 100


def list_items(
    folder: Path, protocol: SplitFlags, name_pattern: str | None
) -> tuple[list[DatasetItem], dict[str, list[DatasetItem]], list[Skipped]]:
    """The gallery, the probe sets, and the files that could not be listed."""
    gallery = find_people([folder], name_pattern)
    sets = {str(path): find_people([path], name_pattern) for path in protocol.probes or ()}
    if protocol.strangers:
        sets[splits.STRANGERS] = find_images([protocol.strangers])
    skipped = [each for listing in (gallery, *sets.values()) for each in listing.skipped]
    return items_of(gallery), {name: items_of(listing) for name, listing in sets.items()}, skipped


def plan_of(faces: Dataset, protocol: SplitFlags, named: list[CheckedRecipe]) -> splits.SplitPlan:
    if protocol.probes:
        plan = splits.given(faces)
    elif protocol.kind is SplitKind.RANDOM:
        repeats, seed = protocol.repeats or _REPEATS, protocol.seed or 0
        plan = splits.random_k(faces, protocol.enroll, repeats, seed)
    elif protocol.kind is SplitKind.LEAVE_ONE_OUT:
        plain = named and all(recipe.rank or recipe.energy for recipe in named)
        plan = splits.leave_one_out(faces, _PLAIN_FITS if plain else _CHOOSING_FITS)
    else:
        plan = splits.first_k(faces, protocol.enroll)
    if not protocol.open_set:
        plan = replace(plan, open=())
    if protocol.sequences:
        plan = splits.in_sequences(plan)
    return splits.limited(plan, protocol.max_probes)


def items_of(listing: Listing) -> list[DatasetItem]:
    return [
        DatasetItem(entry.subject, entry.label, entry.read, _clip(entry))
        for entry in listing.entries
    ]


def _clip(entry: Entry) -> str:
    """The .npz file, or else the folder, that holds a sample."""
    archive, bracket, _ = entry.label.rpartition("[")
    return (
        archive if bracket and archive.lower().endswith(".npz") else str(Path(entry.label).parent)
    )
