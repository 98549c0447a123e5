"""Painting one imaginary person, head and shoulders."""

from dataclasses import dataclass
from functools import lru_cache

import cv2
import numpy as np
from numpy.typing import ArrayLike

from facespace_server.imaging.samples import Array

WIDTH, HEIGHT = 240, 288
# Shapes are given in pixels from here, the middle of the face, with y downwards.
CENTRE = (120, 136)
SKINS = np.array([(250, 216, 192), (232, 186, 150), (198, 146, 108), (150, 104, 76)])
HAIRS = np.array([(28, 24, 26), (70, 46, 32), (128, 68, 36), (186, 146, 84), (172, 170, 172)])
IRISES = np.array([(66, 42, 28), (98, 68, 36), (62, 98, 128), (70, 98, 68)])
MIRROR = np.array([-1, 1])


@dataclass(frozen=True)
class _Person:
    """The parts that never move, as RGBA, and the measures of those that do."""

    head: Array
    skin: Array
    hair: Array
    iris: Array
    eye: Array  # the middle of the eye on the right of the picture
    eye_size: Array
    brow: Array  # height above the eye, arch, slant, length, thickness
    mouth: Array  # y, half width, thickness of the lips
    glasses: Array | None  # half width and half height of a lens


def paint(person: int, rng: np.random.Generator) -> Array:
    """Premultiplied RGBA (HEIGHT, WIDTH, 4), with an expression drawn from `rng`."""
    who = _person(person)
    layer = who.head.copy()
    gaze, openness, lift = rng.uniform(-1.2, 1.2), rng.uniform(0.88, 1.08), rng.uniform(-1, 1)
    for side in (-1, 1):
        _eye(layer, who, side, gaze, openness)
        _brow(layer, who, side, lift)
    _mouth(layer, who, smile=rng.uniform(1, 5))
    if who.glasses is not None:
        _glasses(layer, who.eye, *who.glasses)
    return cv2.GaussianBlur(layer, (3, 3), 0.7)


@lru_cache(maxsize=64)
def _person(number: int) -> _Person:
    rng = np.random.default_rng([0, number])
    tone = rng.uniform(0, len(SKINS) - 1)
    skin = np.array([np.interp(tone, range(len(SKINS)), channel) for channel in SKINS.T])
    hair = HAIRS[rng.choice(len(HAIRS), p=(0.3, 0.3, 0.15, 0.15, 0.1))] * rng.uniform(0.85, 1.15)
    eye, mouth = rng.uniform((21, -21), (29, -11)), rng.uniform((35, 15, 3), (46, 25, 6.5))
    head = np.zeros((HEIGHT, WIDTH, 4), np.uint8)
    cheek, jaw, chin = rng.uniform((52, 36, 68), (62, 52, 80))
    _bust(head, rng, skin, hair, cheek)
    half = [(cheek * 0.7, -76), (cheek, -36), (cheek, 8), (jaw, 50), (jaw * 0.45, chin - 3)]
    outline = _closed([(0, -86), *half, (0, chin), *(half[::-1] * MIRROR)])
    _fill(head, outline, skin)
    head = _shade(head, rng, outline, eye, mouth[0])
    _fringe(head, rng, hair, cheek)
    return _Person(
        head,
        skin,
        hair,
        IRISES[rng.integers(len(IRISES))],
        eye,
        rng.uniform((9.5, 4.2), (13, 6.4)),
        rng.uniform((10, 1, -3, 11, 1.5), (18, 5, 3, 17, 4)),
        mouth,
        rng.uniform((16, 10), (19, 15)) if rng.random() < 0.25 else None,
    )


def _bust(head: Array, rng: np.random.Generator, skin: Array, hair: Array, cheek: float) -> None:
    """What lies behind the face: hair, neck, shoulders and ears."""
    reach, fall = cheek + rng.uniform(6, 18), rng.choice(np.array([-10, 0, 60, 100]))
    half = [(reach * 0.7, -92), (reach, -48), (reach - 2, fall), (reach * 0.6, fall + 12)]
    _fill(head, _closed([(0, -106), *half, *(half[::-1] * MIRROR)]), hair * 0.8)
    _fill(head, _oval((0, 160), (108, 68)), rng.uniform(50, 170, 3))
    _fill(head, _oval((0, 70), (30, 46)), skin * 0.76)
    for side in (-1, 1):
        _fill(head, _oval((side * cheek, -2), (8, 15)), skin * 0.85)


def _shade(
    head: Array, rng: np.random.Generator, outline: Array, eye: Array, mouth: float
) -> Array:
    """Model the face with shadows: its roundness, eye sockets, nose, creases and complexion."""
    inside = np.zeros((HEIGHT, WIDTH), np.uint8)
    _fill(inside, outline, 255)
    broad, fine = np.full((2, HEIGHT, WIDTH), 128, np.uint8)
    tip, wing, crease = mouth - rng.uniform(17, 24), rng.uniform(8, 15), rng.uniform(6, 16)
    for flip in (1, MIRROR):
        _fill(broad, _oval((eye - (1, 2)) * flip, (17, 11)), 88)
        _fill(broad, _oval(np.multiply((31, 12), flip), (14, 10)), 140)
        _stroke(broad, np.multiply([(8, eye[1]), (wing, tip - 4)], flip), 108, 4)
        _fill(fine, _oval(np.multiply((wing * 0.55, tip + 1), flip), (3.5, 2)), 50)
        nostril = [(wing - 2, tip - 9), (wing + 4, tip - 1), (wing - 2, tip + 2)]
        _stroke(fine, _arc(*np.multiply(nostril, flip)), 96, 2)
        fold = [(wing + 4, tip - 3), (wing + crease + 4, tip + 6), (wing + crease + 4, mouth)]
        _stroke(fine, _arc(*np.multiply(fold, flip)), 128 - crease, 2)
    _stroke(broad, [(0, eye[1]), (0, tip - 6)], 150, 6)
    _fill(broad, _oval((0, tip + 4), (wing, 3)), 92)
    _fill(broad, _oval((0, mouth + 13), (13, 3)), 100)
    for spot in rng.uniform((-46, -4), (46, 58), (rng.integers(5), 2)):
        _fill(fine, _oval(spot, (1.5, 1.5)), 60)
    complexion = rng.standard_normal((HEIGHT // 10, WIDTH // 10), np.float32)
    light = (
        (0.45 + 0.55 * _soft(inside, 12) / 255)
        * (_soft(broad, 4) / 128)
        * (_soft(fine, 1.2) / 128)
        * (1 + 0.025 * cv2.resize(complexion, (WIDTH, HEIGHT), interpolation=cv2.INTER_CUBIC))
    )
    light = 1 + (light - 1) * inside / 255
    return cv2.multiply(head, cv2.merge([light] * 3 + [np.ones_like(light)]), dtype=cv2.CV_8U)


def _fringe(head: Array, rng: np.random.Generator, hair: Array, cheek: float) -> None:
    parting, brow, left, right = rng.uniform((-36, -74, -62, -62), (36, -52, -38, -38))
    temples = np.array([(-cheek - 2, rng.uniform(-30, -8)), (cheek + 2, rng.uniform(-30, -8))])
    edges = [
        _arc((parting, brow), (side * cheek * 0.75, sweep), temple)
        for side, sweep, temple in zip((-1, 1), (left, right), temples, strict=True)
    ]
    crown = _arc(temples[1], (cheek + 10, -98), (0, -98))
    _fill(head, np.vstack([edges[0][::-1], edges[1], crown, crown[::-1] * MIRROR]), hair)
    for depth in rng.uniform(0.1, 0.9, 14):
        for edge, rim in zip(edges, (crown[::-1] * MIRROR, crown[::-1]), strict=True):
            _stroke(head, (edge + depth * (rim - edge))[1:-2], hair * rng.uniform(0.8, 1.25), 1)


def _eye(layer: Array, who: _Person, side: int, gaze: float, openness: float) -> None:
    middle, (across, up) = who.eye * (side, 1), who.eye_size * (1, openness)
    left, right = middle - (across, 0), middle + np.array((across, 0))
    lid = _arc(left, middle - (0, 2 * up), right)
    _fill(layer, np.vstack([lid, _arc(right, middle - (0, -1.5 * up), left)]), (214, 208, 204))
    pupil = middle - (gaze, 0.6)
    _fill(layer, _oval(pupil, (5.4, min(5.4, up * 0.9))), who.iris)
    _fill(layer, _oval(pupil, (2.4, 2.4)), (16, 14, 14))
    _fill(layer, _oval(pupil - 1.6, (0.5, 0.5)), (240, 240, 240))
    _stroke(layer, lid, who.skin * 0.2, 2)


def _brow(layer: Array, who: _Person, side: int, lift: float) -> None:
    height, arch, slant, length, thickness = who.brow
    x, y = who.eye - (0, height + lift)
    inner, outer = (x - length * 0.9, y + slant), (x + length, y + 2 - slant)
    upper = _arc(inner, (x, y - 2 * arch - thickness), outer)
    lower = _arc(outer, (x, y - 2 * arch + thickness), np.add(inner, (0, thickness)))
    _fill(layer, np.vstack([upper, lower]) * (side, 1), who.hair * 0.55)


def _mouth(layer: Array, who: _Person, smile: float) -> None:
    y, across, lips = who.mouth
    left, right = (-across - smile / 3, y - smile / 2), (across + smile / 3, y - smile / 2)
    line, colour = _arc(left, (0, y + smile), right), who.skin * (0.82, 0.56, 0.6)
    _fill(layer, np.vstack([line, _arc(right, (0, y + smile - 2 * lips), left)]), colour * 0.88)
    _fill(layer, np.vstack([line, _arc(right, (0, y + smile + 2.6 * lips), left)]), colour)
    _stroke(layer, line, colour * 0.45, 1)


def _glasses(layer: Array, eye: Array, across: float, up: float) -> None:
    for flip in (1, MIRROR):
        _stroke(layer, _oval(eye * flip, (across, up)), (60, 52, 56), 1)
        bridge = [(0, eye[1] - 4), (eye[0] - across, eye[1] - 2)]
        _stroke(layer, np.multiply(bridge, flip), (60, 52, 56), 2)


ALONG = np.linspace(0, 1, 12)[:, None]
BEZIER = np.hstack([(1 - ALONG) ** 2, 2 * ALONG * (1 - ALONG), ALONG**2])
CIRCLE = np.exp(np.linspace(0, 2j * np.pi, 41)).view(float).reshape(-1, 2)


def _arc(start: ArrayLike, pull: ArrayLike, end: ArrayLike) -> Array:
    return np.asarray(BEZIER @ np.array([start, pull, end]))


def _oval(middle: ArrayLike, radii: ArrayLike) -> Array:
    return np.asarray(CIRCLE * np.asarray(radii) + middle)


def _closed(corners: ArrayLike) -> Array:
    """A smooth loop inside a polygon."""
    points = np.asarray(corners)
    middles = (points + np.roll(points, 1, axis=0)) / 2
    arcs = zip(middles, points, np.roll(middles, -1, axis=0), strict=True)
    return np.vstack([_arc(*arc) for arc in arcs])


def _soft(mask: Array, sigma: float) -> Array:
    return cv2.GaussianBlur(mask.astype(np.float32), (0, 0), sigma)


def _fill(layer: Array, points: ArrayLike, colour: ArrayLike) -> None:
    cv2.fillPoly(layer, _path(points), _opaque(colour), cv2.LINE_AA, shift=4)


def _stroke(layer: Array, points: ArrayLike, colour: ArrayLike, thickness: int) -> None:
    cv2.polylines(layer, _path(points), False, _opaque(colour), thickness, cv2.LINE_AA, shift=4)


def _path(points: ArrayLike) -> list[Array]:
    """In the sixteenths of a pixel that OpenCV draws with."""
    return [(np.add(points, CENTRE) * 16).astype(np.int32)]


def _opaque(colour: ArrayLike) -> list[float]:
    return [*np.broadcast_to(colour, 3).tolist(), 255]
