"""Faces of people who do not exist, drawn for the demo and the tests.

A person's number fixes their features. A view's number fixes the light, pose and expression.
"""

import math
from collections.abc import Sequence

import cv2
import numpy as np

from facespace_server.imaging.drawn.portrait import CENTRE, HEIGHT, WIDTH, paint
from facespace_server.imaging.pixels import resize, to_grey
from facespace_server.imaging.samples import FACE_SIDE, Array

BENCH = (150, 112, 80)


def draw_face(person: int, view: int) -> Array:
    """A cropped face: uint8 (112, 92) grey."""
    rng = np.random.default_rng([1, person, view])
    canvas = np.full((112, 92, 3), rng.uniform(70, 90), np.float32)
    _place(canvas, person, rng, 46, 59, 0.66)
    return to_grey(_expose(canvas, rng))


def draw_aligned(person: int) -> Array:
    """A face as alignment leaves one: uint8 (112, 112, 3) RGB."""
    return resize(draw_photo([person], 0, (128, 160))[38:120, 23:105], FACE_SIDE, FACE_SIDE)


def draw_photo(people: Sequence[int], view: int, size: tuple[int, int] = (640, 480)) -> Array:
    """These people in rows, in a room: uint8 RGB, of `size` (width, height)."""
    width, height = size
    rng = np.random.default_rng([2, view, *people])
    wall = rng.uniform(150, 225, 3) + rng.uniform(-18, 18, (3, 4, 1))
    canvas = cv2.resize(wall.astype(np.float32), size, interpolation=cv2.INTER_CUBIC)
    columns = max(1, min(len(people), math.ceil(math.sqrt(len(people) * 1.5 * width / height))))
    rows = max(1, math.ceil(len(people) / columns))
    scale = min(width / columns / WIDTH, height / rows / HEIGHT)
    for row in range(rows):
        floor = height * (row + 1) // rows
        seated = people[row * columns : (row + 1) * columns]
        for column, person in enumerate(seated):
            x = width * (column + 0.5 + (columns - len(seated)) / 2) / columns
            _place(canvas, person, rng, x, floor - (HEIGHT - CENTRE[1] - 10) * scale, scale)
        if rows > 1:
            canvas[floor - int(6 * scale) : floor + int(20 * scale)] = BENCH
    return _expose(canvas, rng)


def _place(
    canvas: Array, person: int, rng: np.random.Generator, x: float, y: float, scale: float
) -> None:
    """Paint a person over the canvas, with the middle of their face near (x, y)."""
    layer = paint(person, rng)
    if scale < 0.8:
        layer = cv2.GaussianBlur(layer, (0, 0), 0.35 / scale)
    transform = cv2.getRotationMatrix2D(CENTRE, rng.uniform(-3, 3), scale * rng.uniform(0.98, 1.02))
    left, top = (max(0, int(middle - HEIGHT * scale * 0.7)) for middle in (x, y))
    window = canvas[
        top : int(y + HEIGHT * scale * 0.7) + 1, left : int(x + HEIGHT * scale * 0.7) + 1
    ]
    shift = np.subtract((x - left, y - top), CENTRE) + rng.uniform(-2, 2, 2) * scale
    transform = np.column_stack([transform[:, :2], transform[:, 2] + shift])
    layer = cv2.warpAffine(layer, transform, window.shape[1::-1])
    window *= 1 - layer[..., 3:] / np.float32(255)
    window += layer[..., :3]


def _expose(canvas: Array, rng: np.random.Generator) -> Array:
    """Light the scene from one side, and add a sensor's grain."""
    height, width = canvas.shape[:2]
    light = rng.uniform(0.9, 1.05) + rng.uniform(-0.12, 0.12) * np.linspace(-1, 1, width)
    canvas *= light.astype(np.float32)[:, None]
    canvas += 2 * rng.standard_normal((height, width, 1), np.float32)
    return np.asarray(canvas.clip(0, 255), np.uint8)
