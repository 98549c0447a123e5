"""What an archive must hold to be restored: only what the server itself could have stored.

The archive has checked its own checksum and column types, and the database will hold it to the
schema's keys.
"""

import json
from collections.abc import Iterable, Mapping, Sequence
from itertools import groupby
from typing import Any, get_type_hints

import numpy as np

from facespace import Recipe, Scope
from facespace.errors import CorruptDataError, InvalidInputError
from facespace_server.galleries import stored, text
from facespace_server.imaging import Framing, Layout, check_layout
from facespace_server.imaging.framing import LARGEST_CROPPED_SIDE
from facespace_server.recognition.recipe import CheckedRecipe
from facespace_server.recognition.serialisation import unpack
from facespace_store import arrays, models
from facespace_store.archive import Archive, Record, damaged
from facespace_store.arrays import Array
from facespace_store.galleries import GalleryRow
from facespace_store.keys import KeyRow
from facespace_subspace import LARGEST_SAMPLE
from facespace_subspace.arrays import LARGEST_FEATURE

Row = Mapping[str, Any]

_RECIPE_TYPES = get_type_hints(Recipe) | {"rank": list | None}


def check_archive(archive: Archive) -> None:
    """Refuse an archive that breaks any rule, before anything is written."""
    contents = groupby(archive.records(), lambda record: record.gallery_id)
    unchecked = {gallery.id: gallery for gallery in archive.galleries}
    try:
        _require(len(unchecked) == len(archive.galleries), "Two galleries share an id.")
        for key in archive.keys:
            _check_key(key)
        for gallery_id, records in contents:
            _require(gallery_id in unchecked, "Some rows belong to no gallery.")
            _check_gallery(unchecked.pop(gallery_id), records)
        for empty in unchecked.values():
            _check_gallery(empty, [])
    except (CorruptDataError, InvalidInputError) as error:
        raise damaged(error) from None


def _check_key(key: KeyRow) -> None:
    text.name(key.name, "key")
    _require(_is_list_of(str, key.galleries), "A key's galleries are not names.")
    for name in key.galleries:
        text.name(name, "gallery")
    known = _is_list_of(str, key.scopes) and set(key.scopes) <= set(Scope)
    _require(known, "A key has an unknown scope.")


def _check_gallery(gallery: GalleryRow, records: Iterable[Record]) -> None:
    layout = _checked_settings(gallery)
    subjects: set[int] = set()
    owners: dict[int, int] = {}  # Each sample's subject.
    model_rows: dict[int, Row] = {}
    widths: dict[int, int] = {}  # Of each model's features.
    for table, group in groupby(records, lambda record: record.table):
        rows = (row for record in group for row in record.rows)
        match table:
            case "subjects":
                subjects.update(_checked_subject(row) for row in rows)
            case "samples":
                owners.update(_checked_sample(row, layout) for row in rows)
            case "models":
                model_rows.update((row["version"], row) for row in rows)
            case "matrices":
                for version, parts in groupby(rows, lambda row: row["version"]):
                    _require(version in model_rows.keys() - widths, "A matrix has no model.")
                    widths[version] = _checked_model(model_rows[version], parts, layout)
            case "features":
                _require(gallery.model_version in widths, "Some features have no model.")
                for record in group:
                    _check_features(record.rows, gallery, widths[gallery.model_version], owners)
    _require(widths.keys() == {*model_rows, gallery.model_version} - {0}, "A model is missing.")
    counted = (len(subjects), len(owners)) == (gallery.subjects, gallery.samples)
    _require(counted and subjects == set(owners.values()), "Subjects and samples do not add up.")
    for ids, last in (
        (subjects, gallery.last_subject_id),
        (owners, gallery.last_sample_id),
        (model_rows, gallery.last_version),
    ):
        _require(all(0 < id_ <= last for id_ in ids), "An id is past its gallery's counter.")


def _checked_settings(gallery: GalleryRow) -> Layout | None:
    _require(text.name(gallery.name, "gallery") == gallery.name, "A name is not normalised.")
    _require(gallery.framing in (None, *Framing), f"There is no framing {gallery.framing!r}.")
    _require(_is_list_of(int, gallery.shape), "A gallery's shape is not a list of sizes.")
    check_layout(Framing(gallery.framing) if gallery.framing else None, tuple(gallery.shape))
    _require(_is_recipe(gallery.recipe), "A gallery's recipe is malformed.")
    CheckedRecipe(**gallery.recipe)
    return stored.layout_of(gallery)


def _checked_subject(row: Row) -> int:
    """Gives its id."""
    text.name(row["name"], "subject")
    _require(_is_metadata(row["metadata"]), "Some metadata does not map text to text.")
    return int(row["id"])


def _checked_sample(row: Row, layout: Layout | None) -> tuple[int, int]:
    """Gives its id and its subject's."""
    text.label(row["label"])
    pixels = arrays.decode(row["pixels"])
    fits = (
        layout is not None
        and _are_pixels(pixels, layout)
        and (row["box"] is None or _is_box(arrays.decode(row["box"]), pixels))
        and (row["landmarks"] is None or _are_landmarks(arrays.decode(row["landmarks"])))
    )
    _require(fits, f"Sample {row['id']} is not one that its gallery could hold.")
    return row["id"], row["subject_id"]


def _checked_model(row: Row, parts: Iterable[Row], layout: Layout | None) -> int:
    """Gives the width of its features."""
    name, matrices = f"Model {row['version']}", {part["name"]: part["array"] for part in parts}
    intact = models.checksum(row["document"], matrices) == row["checksum"]
    _require(intact, f"{name} fails its checksum.")
    _require(row["listed"] and not row["tainted"], f"{name} is not one that is backed up.")
    decoded = {key: arrays.decode(data) for key, data in matrices.items()}
    model = unpack(json.loads(row["document"]), decoded)
    fits = model.layout == layout and arrays.encode(model.fitted_ids) == row["fitted_ids"]
    _require(fits, f"{name} does not fit its gallery.")
    return model.width


def _check_features(
    rows: Sequence[Row], gallery: GalleryRow, width: int, owners: Mapping[int, int]
) -> None:
    for row in rows:
        owned = owners.get(row["sample_id"]) == row["subject_id"]
        current = row["version"] == gallery.model_version and len(row["vector"]) == 4 * width
        _require(owned and current, "Some features do not belong to their sample or their model.")
    values = np.frombuffer(b"".join(row["vector"] for row in rows), "<f4")
    _require(_is_within(LARGEST_FEATURE, values), "Some features are not finite, or too large.")


def _are_pixels(pixels: Array, layout: Layout) -> bool:
    if layout.framing is Framing.TENSOR:
        is_tensor = pixels.dtype == np.float32 and pixels.shape == layout.shape
        return is_tensor and _is_within(LARGEST_SAMPLE, pixels)
    size = pixels.shape[:2]
    if not (pixels.dtype == np.uint8 and len(size) == 2 and pixels.shape[2:] in ((), (3,))):
        return False
    if layout.framing is Framing.CROPPED:
        return bool(size == layout.shape)
    return all(0 < side <= LARGEST_CROPPED_SIDE for side in size)  # A conversion keeps the size.


def _is_box(box: Array, pixels: Array) -> bool:
    if not (box.dtype == np.int32 and box.shape == (4,) and pixels.ndim > 1):
        return False
    x, y, width, height = box.tolist()
    return bool(0 <= x < x + width <= pixels.shape[1] and 0 <= y < y + height <= pixels.shape[0])


def _are_landmarks(points: Array) -> bool:
    are_points = points.dtype.kind == "f" and points.shape == (5, 2)
    return are_points and _is_within(4 * LARGEST_CROPPED_SIDE, points)


def _is_recipe(recipe: object) -> bool:
    return (
        isinstance(recipe, dict)
        and all(isinstance(value, _RECIPE_TYPES.get(name, ())) for name, value in recipe.items())
        and _is_list_of(int, recipe.get("rank") or [])
    )


def _is_metadata(encoded: str) -> bool:
    try:
        entries = json.loads(encoded)
    except json.JSONDecodeError:
        return False
    return isinstance(entries, dict) and _is_list_of(str, list(entries.values()))


def _is_list_of(kind: type, values: object) -> bool:
    return isinstance(values, list) and all(type(value) is kind for value in values)


def _is_within(limit: float, values: Array) -> bool:
    """False for NaN too."""
    return bool((np.abs(values) <= limit).all())


def _require(holds: bool, otherwise: str) -> None:
    if not holds:
        raise InvalidInputError(otherwise)
