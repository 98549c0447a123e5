"""A face's texture: how its edges are oriented in each cell of a grid, whatever the lighting.

Light multiplies an image, so the filters run on its logarithm, and each cell is normalised. A
cell's channels are Gabor magnitudes at five scales, and gradient directions.
"""

from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray
from scipy.fft import dct
from scipy.linalg import block_diag

from facespace_server.imaging.parallel import on_every_core
from facespace_server.imaging.samples import Array
from facespace_subspace import Floats, Ints

SIDE = 64
GRID = 8
WAVELENGTHS = (3.5, 5.0, 7.0, 10.0, 14.0)
DIRECTIONS = 8
GRADIENTS = 12
GABORS = len(WAVELENGTHS) * DIRECTIONS
WIDTH = 1024

_TAPS = 16  # magnitudes are smooth, so the filters are read on this coarser grid
_ENVELOPE = 0.65  # in wavelengths
_FLOOR = 0.3  # of the mean cell's energy, so that a flat cell's noise is not magnified
_GRADIENT_WEIGHT = 0.4
_BLOCK = 8  # faces whose filter responses fit in a core's cache


def describe(faces: Sequence[Array]) -> Floats:
    """The (n, WIDTH) textures of grey faces of any size, coarsest coordinates first."""
    return _coordinates(faces, _bases().even[:WIDTH])


def asymmetry(faces: Sequence[Array]) -> Floats:
    """For each face, the energy that `describe` drops because a mirror would reverse it."""
    odd = _coordinates(faces, _bases().odd)
    energy: Floats = np.vecdot(odd, odd)
    return energy


class _Bases(NamedTuple):
    places: Floats  # (cells, cells)
    channels: Floats  # (channels, channels)
    even: Ints  # the products of the two that a mirror leaves alone, the strongest first
    odd: Ints  # those that change sign in it


def _coordinates(faces: Sequence[Array], chosen: Ints) -> Floats:
    waves = _bases()
    rows = np.empty((len(faces), len(chosen)), np.float32)

    def fill_block(start: int) -> None:
        logs = np.stack([_log_intensity(face) for face in faces[start : start + _BLOCK]])
        gradients = _shares(_gradient_cells(logs)) * np.float32(_GRADIENT_WEIGHT)
        cells = np.concatenate([_shares(_gabor_cells(logs)), gradients], axis=2)
        spectrum = (waves.places @ cells @ waves.channels).reshape(len(logs), -1)
        rows[start : start + _BLOCK] = spectrum.take(chosen, axis=1)

    on_every_core(fill_block, range(0, len(faces), _BLOCK))
    return rows


@cache
def _bases() -> _Bases:
    """Cosine and Fourier bases over the cells and over the channels.

    Neighbouring cells, scales and directions are alike, so low frequencies hold most of a texture.
    A component that changes sign in a mirror is dropped: it says more about pose and light than
    about the person, and without it a face and its mirror image have the same texture.
    """
    line, line_energy = _cosines(GRID)
    scales, scale_energy = _cosines(len(WAVELENGTHS))
    turns, turn_energy, turn_parity = _harmonics(DIRECTIONS, mirror=0)
    slopes, slope_energy, slope_parity = _harmonics(GRADIENTS, mirror=np.pi / 2)
    channels = block_diag(np.kron(scales, turns), slopes)
    channel_energy = np.append(np.outer(scale_energy, turn_energy), slope_energy / 2)
    channel_parity = np.concatenate([np.tile(turn_parity, len(WAVELENGTHS)), slope_parity])
    energy = np.outer(np.outer(line_energy, line_energy), channel_energy).ravel()
    parity = np.kron(np.tile((-1) ** np.arange(GRID), GRID), channel_parity)
    # After rounding, ties go by position, so that every machine picks the same order.
    order = np.argsort(-energy.round(9), kind="stable")
    return _Bases(
        np.kron(line, line).astype(np.float32),
        channels.T.astype(np.float32),
        order[parity[order] > 0],
        order[parity[order] < 0],
    )


def _cosines(size: int) -> tuple[Array, Array]:
    """The cosine waves along a line as rows, and the energy expected of each."""
    return dct(np.eye(size), axis=0, norm="ortho"), _energy(np.pi * np.arange(size) / size, 0.5)


def _harmonics(size: int, mirror: float) -> tuple[Array, Array, Array]:
    """The waves around a circle as rows, their energy, and their sign in a mirror at an angle."""
    angles = 2 * np.pi * np.arange(size) / size - mirror
    orders = (np.arange(size) + 1) // 2
    even = (np.arange(size) % 2 == 1) | (orders == 0)
    phases = orders[:, None] * angles
    waves = np.where(even[:, None], np.cos(phases), np.sin(phases))
    waves /= np.linalg.norm(waves, axis=1, keepdims=True)
    return waves, _energy(2 * np.pi * orders / size, 0.37), np.where(even, 1, -1)


def _energy(frequencies: Array, likeness: float) -> Array:
    """The spectrum of a first-order Markov chain whose neighbours correlate by `likeness`."""
    spectrum: Array = (1 - likeness**2) / (1 + likeness**2 - 2 * likeness * np.cos(frequencies))
    return spectrum


def _log_intensity(face: Array) -> Floats:
    # Resizing in floats keeps what little a nearly black face has.
    small = cv2.resize(face.astype(np.float32), (SIDE, SIDE), interpolation=cv2.INTER_AREA)
    logs: Floats = np.log1p(small, dtype=np.float32)
    return logs


def _gabor_cells(logs: Floats) -> Floats:
    """A round Gabor filter is separable, so the whole bank is two matrix products."""
    across, down = _gabor_bank()
    count = len(logs)
    rows = logs[:, None] @ across
    # A filter and its mirror image differ only in the sign of the sine down the face.
    parts = (down @ rows).view(np.complex64).reshape(count, len(WAVELENGTHS), -1, 2, _TAPS**2)
    cosines, sines = parts[:, :, :, 0], 1j * parts[:, :, :, 1]
    mirrored = np.s_[:, :, -2:0:-1]  # The level and the upright filter are their own mirror images.
    responses = np.concatenate([cosines + sines, cosines[mirrored] - sines[mirrored]], axis=2)
    cells: Floats = np.abs(responses).reshape(-1, _TAPS**2) @ _pooling(_TAPS)
    return cells.reshape(count, GABORS, -1).transpose(0, 2, 1)


@cache
def _gabor_bank() -> tuple[Floats, Floats]:
    """The filters up to a right angle, in real numbers, which multiply faster than complex ones.

    `across` is (filters, side, 2 * taps), with each tap's cosine and sine side by side. `down` is
    (filters, 2 * taps, side), with the cosines above the sines.
    """
    across, down = [], []
    for wavelength in WAVELENGTHS:
        for angle in np.arange(DIRECTIONS // 2 + 1) * np.pi / DIRECTIONS:
            across.append(_wave(wavelength, np.cos(angle)).T.copy().view(np.float32))
            wave = _wave(wavelength, np.sin(angle))
            down.append(np.concatenate([wave.real, wave.imag]))
    return np.stack(across), np.stack(down)


def _wave(wavelength: float, share: float) -> NDArray[np.complex64]:
    """One axis of a Gabor filter, as (taps, side). Edge pixels stand in for those beyond."""
    positions = np.arange(-SIDE, 2 * SIDE)
    offsets = positions - ((np.arange(_TAPS)[:, None] + 0.5) * SIDE / _TAPS - 0.5)
    envelope = np.exp(-0.5 * (offsets / (_ENVELOPE * wavelength)) ** 2)
    envelope /= envelope.sum(axis=1, keepdims=True)
    wave = envelope * np.exp(2j * np.pi * share * offsets / wavelength)
    if share > 0.7:  # Removing the mean along the faster axis makes the filter blind to brightness.
        wave -= envelope * wave.sum(axis=1, keepdims=True)
    folded = wave @ np.eye(SIDE)[positions.clip(0, SIDE - 1)]
    # Denormal numbers would slow every product down.
    return np.where(np.abs(folded) < 1e-7, 0, folded).astype(np.complex64)


def _gradient_cells(logs: Floats) -> Floats:
    """Each pixel's gradient is split between the two nearest of the directions."""
    down, across = _slopes() @ logs, logs @ _slopes().T
    strength = np.sqrt(down * down + across * across).ravel()
    turns = np.arctan2(down, across).ravel() * np.float32(GRADIENTS / (2 * np.pi))
    lower = np.floor(turns)
    upper_share = strength * (turns - lower)
    votes = np.zeros((len(strength), GRADIENTS), np.float32)
    places = np.arange(0, votes.size, GRADIENTS)
    bins = lower.astype(np.intp)
    wrap = np.arange(GRADIENTS)
    votes.ravel()[places + wrap[bins]] = strength - upper_share
    votes.ravel()[places + wrap[bins + 1]] = upper_share
    window = _window(SIDE)
    bands = window @ votes.reshape(len(logs), SIDE, -1)
    cells: Floats = window @ bands.reshape(-1, SIDE, GRADIENTS)
    return cells.reshape(len(logs), -1, GRADIENTS)


@cache
def _slopes() -> Floats:
    """The (side, side) matrix of `np.gradient`. A product with it is quicker than that call."""
    return np.asarray(np.gradient(np.eye(SIDE), axis=0), np.float32, order="F")


@cache
def _window(size: int) -> Floats:
    """The (grid, size) weights that pool one axis into overlapping cells."""
    offsets = (np.arange(size) + 0.5) * GRID / size - (np.arange(GRID)[:, None] + 0.5)
    weights = np.where(np.abs(offsets) < 1.5, np.exp(-0.5 * (offsets / 0.35) ** 2), 0)
    return np.asarray(weights / weights.sum(axis=1, keepdims=True), np.float32)


@cache
def _pooling(size: int) -> Floats:
    return np.kron(_window(size), _window(size)).T.astype(np.float32)


def _shares(cells: Floats) -> Floats:
    """Root shares of each cell's energy, which make a dot product the Hellinger kernel."""
    energy = cells.sum(axis=2, keepdims=True)
    energy += _FLOOR * energy.mean(axis=1, keepdims=True) + 1e-4
    roots: Floats = np.sqrt(np.maximum(cells, 0) / (energy * GRID**2))
    return roots
