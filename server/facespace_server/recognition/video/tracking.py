"""Following faces from frame to frame by where they are. It does not know who they are.

A known face is found again in a close-up, which is cheap. The whole frame is searched only a few
times a second, and once a second if nothing but the known people has moved.
"""

import math
from dataclasses import dataclass, replace

import cv2
import numpy as np

from facespace_server.imaging.capturing import SMALLEST_PROBE
from facespace_server.imaging.detection import (
    Detection,
    Detector,
    distinct,
    onto_template,
    ranked,
    typical_landmarks,
)
from facespace_server.imaging.networks.embedder import unit
from facespace_server.imaging.pixels import to_grey, warp
from facespace_server.imaging.pyramid import Pyramid
from facespace_server.imaging.samples import Array, Floats

MOST_TRACKS = 50
# Seconds between searches of the whole frame: while anything else moves, and otherwise.
_SEARCH_INTERVAL, _STILL_INTERVAL = 0.28, 0.95
# A face that turns up within this many seconds, about where one was lost, continues its track.
_LOST_SECONDS = 1.5
# After a longer step than this, another person could have taken the place.
_LONGEST_SMOOTH_STEP = 0.5
# From where a face was expected, as `_offset` measures it.
_SMALL_OFFSET, _LARGEST_OFFSET = 0.5, 1.5
# The correlation of a face's thumbnails in successive frames. Different people before one camera
# reach it about 1 time in 25, and one person falls short about 1 time in 8.
_SMOOTH_CORRELATION = 0.85
# Motion is a change of so many grey levels in any cell of a grid, with this many cells across.
_MOTION_LEVELS, _MOTION_CELLS = 6, 80
_PERSON_WIDTH = 3  # in faces
_THUMBNAIL = 24
_INNER_FACE = Detection(20, 28, 72, 72)  # in an aligned face


@dataclass(eq=False)
class Track:
    face: Detection
    seconds: float
    thumbnail: Floats  # a unit vector, so a product of two is their correlation
    velocity: tuple[float, float] = (0, 0)  # pixels a second
    # Its last step was from the frame before, to about where it was expected, clear of other faces.
    is_continuous: bool = False
    is_smooth: bool = False  # It is continuous, and the face looked much as before.

    def expected(self, seconds: float) -> Detection:
        """Where the face would be by now."""
        step = min(seconds - self.seconds, _LONGEST_SMOOTH_STEP)
        across, down = self.velocity
        return replace(self.face, closer=None).moved(1, across * step, down * step)

    def advance(self, face: Detection, seconds: float, thumbnail: Floats, *, clear: bool) -> None:
        """`clear` says that the face was in the frame before, and touches no other now."""
        step = seconds - self.seconds
        (x, y), (old_x, old_y) = face.centre, self.face.centre
        is_short = step <= _LONGEST_SMOOTH_STEP
        is_expected = _offset(face, self.expected(seconds)) < _SMALL_OFFSET
        self.is_continuous = clear and is_short and is_expected
        is_alike = float(thumbnail @ self.thumbnail) >= _SMOOTH_CORRELATION
        self.is_smooth = self.is_continuous and is_alike
        self.velocity = ((x - old_x) / step, (y - old_y) / step) if is_short else (0, 0)
        self.face, self.seconds, self.thumbnail = face, seconds, thumbnail


class Tracker:
    def __init__(self, detector: Detector) -> None:
        self._detector = detector
        self.tracks: list[Track] = []  # those in the last frame, and those lost a moment ago
        self._in_view: list[Track] = []
        self._size = (0, 0)
        self._searched = -math.inf
        self._searched_grid: Array = np.empty(0)

    def update(self, pixels: Array, seconds: float) -> list[Track]:
        """The tracks of the faces in this frame, which must be later than the last."""
        if pixels.shape[:2] != self._size:
            self.tracks, self._in_view, self._searched = [], [], -math.inf
            self._size = pixels.shape[:2]
        self.tracks = [each for each in self.tracks if seconds - each.seconds <= _LOST_SECONDS]
        followed = (self._close_up(pixels, track.expected(seconds)) for track in self._in_view)
        faces = distinct([face for face in followed if face])
        if len(faces) < len(self._in_view) or self._is_search_due(pixels, seconds, faces):
            faces = distinct(faces + self._search(pixels, seconds, faces))
        self._in_view = self._assign(pixels, seconds, faces)
        return self._in_view

    def _is_search_due(self, pixels: Array, seconds: float, known: list[Detection]) -> bool:
        waited = seconds - self._searched
        if not _SEARCH_INTERVAL <= waited < _STILL_INTERVAL:
            return waited >= _STILL_INTERVAL
        change = cv2.absdiff(_grid(pixels), self._searched_grid)
        down, across = change.shape
        for face in known:
            head = face.surroundings(_PERSON_WIDTH).moved(across / self._size[1]).box(across, down)
            change[head.y :, head.x : head.x + head.width] = 0  # With the body below it.
        return bool(change.max() > _MOTION_LEVELS)

    def _search(self, pixels: Array, seconds: float, known: list[Detection]) -> list[Detection]:
        """The faces in the whole frame, other than the `known` ones."""
        self._searched, self._searched_grid = seconds, _grid(pixels)
        picture, (height, width) = Pyramid(pixels), self._size
        sides = self._detector.crowd_sides(width, height)
        found = [self._detector.find(picture, side, minor=True).faces for side in sides]
        new = [
            face
            for face in distinct([face for faces in found for face in faces])
            if face.size >= SMALLEST_PROBE and all(face.overlap(old) < 0.5 for old in known)
        ]
        wanted = ranked(new, width, height)[: MOST_TRACKS - len(known)]
        # Only what shows in a close-up too can be followed. That also drops most false detections.
        return [face for each in wanted if (face := self._close_up(pixels, each))]

    def _close_up(self, pixels: Array, near: Detection) -> Detection | None:
        face = self._detector.look_closer(pixels, near).closer
        if face:
            return replace(face, closer=face)
        return self._detector.inspect(pixels, near)

    def _assign(self, pixels: Array, seconds: float, faces: list[Detection]) -> list[Track]:
        """Give each face to the track that expects it nearest, or else to a new one."""
        expected = [track.expected(seconds) for track in self.tracks]
        pairs = sorted(
            (_offset(face, where), place, number)
            for place, face in enumerate(faces)
            for number, where in enumerate(expected)
        )
        owners: dict[int, Track] = {}
        for offset, place, number in pairs:
            if offset > _LARGEST_OFFSET:
                break
            if self.tracks[number] not in owners.values():
                owners.setdefault(place, self.tracks[number])
        tracks = []
        for place, face in enumerate(faces):
            thumbnail = _thumbnail(pixels, face)
            if track := owners.get(place):
                touches = any(face.overlap(other) for other in faces if other is not face)
                clear = track in self._in_view and not touches
                track.advance(face, seconds, thumbnail, clear=clear)
            else:
                self.tracks.append(track := Track(face, seconds, thumbnail))
            tracks.append(track)
        return tracks


def _offset(face: Detection, other: Detection) -> float:
    """How far apart two boxes are: in faces' widths, plus the log of the ratio of their sizes."""
    apart = math.dist(face.centre, other.centre) / max(face.size, other.size)
    return apart + abs(math.log(face.size / other.size))


def _grid(pixels: Array) -> Array:
    """The mean grey of each cell, from 64 of its pixels, which is enough to quiet the noise."""
    height, width = pixels.shape[:2]
    cell = max(height, width) / _MOTION_CELLS
    across, down = math.ceil(width / cell), math.ceil(height / cell)
    sparse = cv2.resize(pixels, (4 * across, 4 * down), interpolation=cv2.INTER_LINEAR)
    return cv2.resize(to_grey(sparse), (across, down), interpolation=cv2.INTER_AREA)


def _thumbnail(pixels: Array, face: Detection) -> Floats:
    """The shading of the inner face, whatever the light."""
    landmarks = typical_landmarks(face) if face.landmarks is None else face.landmarks
    transform = onto_template(landmarks) - [[0, 0, _INNER_FACE.x], [0, 0, _INNER_FACE.y]]
    inner = warp(pixels, transform * _THUMBNAIL / _INNER_FACE.size, _THUMBNAIL)
    logs = cv2.log(to_grey(inner) + np.float32(16))
    shading = cv2.GaussianBlur(logs, (0, 0), 0.8) - cv2.GaussianBlur(logs, (0, 0), 3)
    return unit((shading - shading.mean()).ravel())
