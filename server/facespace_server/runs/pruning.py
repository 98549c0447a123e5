"""Getting rid of models: a write unlists one at once, and `prune` destroys it in small steps."""

from facespace_store import Store, Transaction, features, galleries, models, runs
from facespace_store.galleries import GalleryRow

OLD_MODELS_KEPT = 5
_ROWS_PER_STEP = 5_000


def unlist_old_models(db: Transaction, gallery: GalleryRow) -> None:
    """Unlist the inactive models that are tainted or too old."""
    kept = 0
    for version, state in models.states(db, gallery).items():
        if state.listed and version != gallery.model_version:
            if state.tainted or kept == OLD_MODELS_KEPT:
                models.mark(db, gallery, version, listed=False)
            else:
                kept += 1


def prune(store: Store, name: str) -> None:
    """Drop the features of every model that is not in use, and all of those that are unlisted."""
    with store.read() as db:
        gallery = galleries.get(db, name)
        states = models.states(db, gallery)
        idle = [
            state
            for version, state in states.items()
            if not _in_use(db, gallery, version)
            and (not state.listed or features.exist(db, gallery, version))
        ]
    for state in idle:
        while _step(store, gallery, state.version):
            pass


def _step(store: Store, pruned: GalleryRow, version: int) -> bool:
    """Delete some of a model, and say whether more is left."""
    with store.write(pruned.name) as db:
        gallery = galleries.get(db, pruned.name)
        state = models.states(db, gallery).get(version)
        if gallery.id != pruned.id or state is None or _in_use(db, gallery, version):
            return False
        if features.drop_some(db, gallery, version, _ROWS_PER_STEP):
            return True
    if not state.listed:  # Idle and unlisted, it can never come back into use.
        with store.erase(gallery.name) as db:
            models.delete(db, gallery, version)
    return False


def _in_use(db: Transaction, gallery: GalleryRow, version: int) -> bool:
    run = runs.under_way(db, gallery)
    return version == gallery.model_version or (run is not None and version == run.model_version)
