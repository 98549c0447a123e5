"""From the command line of `facespace evaluate` to the samples and their splits."""

from dataclasses import replace
from pathlib import Path

from facespace_server.cli.evaluate.options import SplitFlags, SplitKind
from facespace_server.cli.files import folders
from facespace_server.cli.files.folders import FoundSamples, LocalSample, Skipped
from facespace_server.evaluation import splits
from facespace_server.evaluation.dataset import Dataset, DatasetItem
from facespace_server.recognition.recipe import CheckedRecipe

_REPEATS = 5
# The most fits of leave-one-out. A fit that makes a choice by cross-validation costs many others.
_PLAIN_FITS, _CHOOSING_FITS = 400, 100


def list_items(
    folder: Path, flags: SplitFlags, name_pattern: str | None
) -> tuple[list[DatasetItem], dict[str, list[DatasetItem]], list[Skipped]]:
    """The gallery, the probe sets, and the files that could not be listed."""
    gallery = folders.find_people([folder], name_pattern)
    sets = {str(path): folders.find_people([path], name_pattern) for path in flags.probes or ()}
    if flags.strangers:
        sets[splits.STRANGERS] = folders.find_images([flags.strangers])
    skipped = [each for found in (gallery, *sets.values()) for each in found.skipped]
    return items_of(gallery), {name: items_of(found) for name, found in sets.items()}, skipped


def plan_of(faces: Dataset, flags: SplitFlags, named: list[CheckedRecipe]) -> splits.SplitPlan:
    if flags.probes:
        plan = splits.given(faces)
    elif flags.kind is SplitKind.RANDOM:
        repeats, seed = flags.repeats or _REPEATS, flags.seed or 0
        plan = splits.random_k(faces, flags.enroll, repeats, seed)
    elif flags.kind is SplitKind.LEAVE_ONE_OUT:
        plain = named and all(recipe.rank or recipe.energy for recipe in named)
        plan = splits.leave_one_out(faces, _PLAIN_FITS if plain else _CHOOSING_FITS)
    else:
        plan = splits.first_k(faces, flags.enroll)
    if not flags.open_set:
        plan = replace(plan, open=())
    if flags.sequences:
        plan = splits.in_sequences(plan)
    return splits.limited(plan, flags.max_probes)


def items_of(found: FoundSamples) -> list[DatasetItem]:
    return [
        DatasetItem(sample.subject, sample.label, sample.read, _sequence_name(sample))
        for sample in found.samples
    ]


def _sequence_name(sample: LocalSample) -> str:
    """The .npz file, or else the folder, that holds a sample."""
    archive, bracket, _ = sample.label.rpartition("[")
    if bracket and archive.lower().endswith(".npz"):
        return archive
    return str(Path(sample.label).parent)
