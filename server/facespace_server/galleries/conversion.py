"""Making a cropped gallery a photo one.

A photo gallery's sample is a picture with the box and landmarks of its face. So the stored crops
are given those, a few at a time, while the gallery goes on serving. Then one short transaction
changes the framing and retires the models. A conversion that is cut short can be asked for again.
"""

from facespace.errors import CancelledError, InvalidInputError, NotReadyError
from facespace_server.galleries import stored
from facespace_server.galleries.cache import SnapshotCache
from facespace_server.imaging import FaceSample, Framing, Networks
from facespace_server.imaging.alignment import CROPPED_FACE
from facespace_server.imaging.detection import Detection, Detector, main_faces, prominence
from facespace_server.imaging.framing import PHOTO
from facespace_server.imaging.samples import Array
from facespace_store import Store, Transaction, galleries, journal, models, runs, samples
from facespace_store.galleries import GalleryRow
from facespace_store.journal import Author
from facespace_store.samples import Content, StoredSample

_BATCH = 64
# Samples that were enrolled meanwhile, and are few enough to look at in the last transaction.
_STRAGGLERS = 8


class _BehindError(Exception):
    """Too many samples were enrolled meanwhile to finish in one short transaction."""


def convert(
    store: Store, networks: Networks, cache: SnapshotCache, author: Author, name: str
) -> None:
    with store.read() as db:
        gallery = galleries.get(db, name)
    if gallery.framing == Framing.PHOTO:
        return None
    if gallery.framing != Framing.CROPPED:
        holds = "holds tensors" if gallery.framing else "has no framing yet"
        raise InvalidInputError(
            f"{name!r} {holds}, and only a gallery of cropped faces can be converted. "
            'Enrol photos in a new or empty gallery, with framing="photo".'
        )
    networks.refresh()
    conversion = _Conversion(store, networks.face_detector(), author, gallery)
    while True:
        conversion.locate_faces()
        try:
            return cache.write(name, author, conversion.finish)
        except _BehindError:
            continue


class _Conversion:
    def __init__(
        self, store: Store, detector: Detector, author: Author, gallery: GalleryRow
    ) -> None:
        self._store = store
        self._detector = detector
        self._author = author
        self._gallery = gallery
        self._last_id = 0  # Of the samples that have been looked at.
        self._any_face = False

    def locate_faces(self) -> None:
        while True:
            with self._store.read() as db:
                batch = samples.load_after(db, self._gallery, self._last_id, _BATCH)
            if located := self._locate(batch):
                with self._store.write(self._gallery.name) as db:
                    samples.set_geometry(db, self._current(db), located)
            if len(batch) < _BATCH:
                return

    def finish(self, db: Transaction) -> None:
        gallery = self._current(db)
        if gallery.framing == Framing.PHOTO:  # Another conversion got there first.
            return
        stragglers = samples.load_after(db, gallery, self._last_id, _STRAGGLERS + 1)
        if len(stragglers) > _STRAGGLERS:
            raise _BehindError
        if located := self._locate(stragglers):
            samples.set_geometry(db, gallery, located)
        if gallery.samples and not self._any_face:
            raise InvalidInputError(
                f"No face could be found in any sample of {gallery.name!r}, so it stays cropped. "
                "If they do show faces, run `facespace networks pull` and try again."
            )
        if run := runs.under_way(db, gallery):
            runs.end(db, run, CancelledError("The gallery was converted to photos."))
        for version in models.states(db, gallery):
            models.mark(db, gallery, version, listed=False)  # They are pruned in the background.
        galleries.revise(
            db,
            gallery,
            framing=PHOTO.framing.value,
            shape=list(PHOTO.shape),
            model_version=0,
            pinned=False,
            # A method and a rank were chosen for the crops, but the rate is the owner's wish.
            recipe={k: value for k, value in gallery.recipe.items() if k == "false_match_rate"},
        )
        journal.record(db, self._author, "convert_gallery", gallery.id)

    def _current(self, db: Transaction) -> GalleryRow:
        gallery = galleries.get(db, self._gallery.name)
        if gallery.id != self._gallery.id:
            raise NotReadyError(f"{gallery.name!r} was replaced during its conversion. Try again.")
        return gallery

    def _locate(self, batch: list[StoredSample]) -> dict[int, Content]:
        """The new contents of those samples that lack a box and show a face."""
        located = {}
        for sample in batch:
            self._last_id = sample.id
            if sample.content.box is not None:
                self._any_face = True
            elif found := _with_face(stored.sample_of(sample).pixels, self._detector):
                self._any_face = True
                located[sample.id] = stored.content_of(found)
        return located


def _with_face(pixels: Array, detector: Detector) -> FaceSample | None:
    """A crop as a photo gallery's sample, if its face is found."""
    if (face := _main_face(pixels, detector)) is None:
        return None
    box = face.box(pixels.shape[1], pixels.shape[0])
    return FaceSample(pixels, box, face.landmarks if detector.sees_landmarks else None)


def _main_face(pixels: Array, detector: Detector) -> Detection | None:
    height, width = pixels.shape[:2]
    found = main_faces(pixels, detector)[:1]
    if found and found[0].turns:  # The pixels must stay as they are: its landmarks set it upright.
        return found[0]
    faces = [detector.inspect(pixels, near) or near for near in found]
    # A search can miss a face that fills the crop, or take a shadow in it for a small one.
    whole = Detection(0, 0, width, height).surroundings(CROPPED_FACE)
    if filling := detector.inspect(pixels, whole):
        faces.append(filling)
    return max(faces, key=lambda face: prominence(face, width, height), default=None)
