"""Running an ONNX network on the processor, with OpenVINO. No other module uses that library."""

import importlib
import math
import os
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any, Literal, NamedTuple

import cv2
import numpy as np

from facespace.errors import NotReadyError
from facespace_server.cores import is_any_thread_waiting, usable_cores
from facespace_server.imaging.networks.pool import Pool
from facespace_server.imaging.samples import Array, Floats

Precision = Literal["bf16", "f32"]

PRECISION_VARIABLE = "FACESPACE_PRECISION"
_CONVERTER = "openvino.tools.ovc"
_importing, _compiling = threading.Lock(), threading.Lock()
_QUIET_SECONDS = 0.5


class Feed(NamedTuple):
    """How a network takes a picture: its size, its order of channels, and the range of values."""

    height: int
    width: int
    channels: str  # "rgb" or "bgr"
    black: float = 0
    white: float = 255


class _Traffic:
    """Decides whether a run may take two cores, which answers sooner but gets less done.

    Its threads wait for each other at every layer, so on busy cores they take three times as long.
    """

    def __init__(self) -> None:
        self._has_two_cores = usable_cores() >= 2
        self._running: set[int] = set()
        self._last_overlap = -math.inf

    @contextmanager
    def joined(self) -> Iterator[bool]:
        """Gives whether no runs have lately overlapped, and other processes leave room too."""
        thread, now = threading.get_ident(), time.monotonic()
        if self._running:
            self._last_overlap = now
        self._running.add(thread)
        try:
            is_alone = now - self._last_overlap > _QUIET_SECONDS
            yield is_alone and self._has_two_cores and not is_any_thread_waiting()
        finally:
            self._running.remove(thread)


_traffic = _Traffic()


class CompiledNetwork:
    """A network for one size of picture. Runs may overlap.

    A run takes two threads on a quiet machine, and otherwise one. The outputs are the same.

    It is compiled at its first run, which raises ValueError if it cannot take that size. So a
    process that gets a pickled copy, and does not run it, never loads OpenVINO.
    """

    def __init__(self, weights: bytes, feed: Feed, precision: Precision) -> None:
        self._arguments = weights, feed, precision
        self._on_one_core = Pool(lambda: _new_session(weights, feed, precision, 1))
        self._on_two_cores = Pool(lambda: _new_session(weights, feed, precision, 2))

    def __reduce__(self) -> tuple[Any, ...]:
        return CompiledNetwork, self._arguments

    def run(self, pixels: Array) -> dict[str, Floats]:
        """The outputs by name, for uint8 grey or RGB `pixels`.

        A picture that is smaller than the input gets black to its right and below it.
        """
        with _traffic.joined() as is_quiet:
            pool = self._on_two_cores if is_quiet else self._on_one_core
            with pool.borrow() as session:
                return session.run(pixels)


class _Session:
    """A compiled copy of a network, with its buffers, for one run at a time."""

    def __init__(self, weights: bytes, feed: Feed, precision: Precision, threads: int) -> None:
        model, shape = _read(weights), [1, 3, feed.height, feed.width]
        options = {
            "INFERENCE_PRECISION_HINT": precision,
            "INFERENCE_NUM_THREADS": threads,
            "NUM_STREAMS": 1,
            "ENABLE_CPU_PINNING": False,
        }
        self._is_bgr = feed.channels == "bgr"
        try:
            model.reshape(shape)
            compiled = _core().compile_model(_taking_pixels(model, feed), "CPU", options)
            self._request = compiled.create_infer_request()
            self._input = self._request.get_input_tensor().data[0]
            self._names = [output.any_name for output in model.outputs]
        except RuntimeError as error:
            raise ValueError(f"it cannot be run on {' x '.join(map(str, shape))}") from error

    def run(self, pixels: Array) -> dict[str, Floats]:
        height, width = pixels.shape[:2]
        if pixels.ndim == 2:
            pixels = cv2.cvtColor(pixels, cv2.COLOR_GRAY2RGB)
        elif self._is_bgr:
            pixels = cv2.cvtColor(pixels, cv2.COLOR_RGB2BGR)
        self._input[:height, :width] = pixels
        self._input[height:] = 0
        self._input[:height, width:] = 0
        try:
            outputs = self._request.infer().values()
        except RuntimeError as error:
            raise ValueError("it fails when it is run") from error
        return {
            name: np.asarray(output, np.float32)
            for name, output in zip(self._names, outputs, strict=True)
        }


def _new_session(weights: bytes, feed: Feed, precision: Precision, threads: int) -> _Session:
    """One at a time, up to the end of a first run.

    OpenVINO sets up its bridge to NumPy at first use, and lets go of the interpreter lock
    meanwhile. A second thread would then wait for the bridge while it holds that lock, for ever.
    """
    with _compiling:
        session = _Session(weights, feed, precision, threads)
        session.run(np.zeros((1, 1), np.uint8))
    return session


def _taking_pixels(model: Any, feed: Feed) -> Any:
    """The model with uint8 (1, height, width, 3) input, which it converts faster than NumPy."""
    openvino = sys.modules["openvino"]
    builder = openvino.preprocess.PrePostProcessor(model)
    given = builder.input()
    given.tensor().set_element_type(openvino.Type.u8).set_layout(openvino.Layout("NHWC"))
    given.model().set_layout(openvino.Layout("NCHW"))
    if (feed.black, feed.white) != (0, 255):
        steps = given.preprocess().convert_element_type(openvino.Type.f32)
        steps.scale(255 / (feed.white - feed.black)).mean(-float(feed.black))
    return builder.build()


def fastest_precision() -> Precision:
    """bf16 where the processor has instructions for it, unless the environment asks for f32."""
    asked = os.environ.get(PRECISION_VARIABLE) or "auto"
    if asked not in ("auto", "f32"):
        raise NotReadyError(f'{PRECISION_VARIABLE} is "{asked}". Set it to "auto" or "f32".')
    # OpenVINO's own default is bf16 only where that is native. On Arm it is f16, which overflows.
    default = _core().get_property("CPU", "INFERENCE_PRECISION_HINT").get_type_name()
    return "bf16" if asked == "auto" and default == "bf16" else "f32"


def input_shape(weights: bytes) -> tuple[int | None, ...]:
    """What the file declares. None stands for a free dimension. Empty if it declares no shape."""
    shape = _read(weights).input().partial_shape
    if shape.rank.is_dynamic:
        return ()
    # Some exporters write 0 for a free dimension.
    return tuple((side.get_length() or None) if side.is_static else None for side in shape)


def _read(weights: bytes) -> Any:
    try:
        model = _core().read_model(weights)
    except RuntimeError as error:
        raise ValueError("it is not an ONNX file that OpenVINO can read") from error
    if len(model.inputs) != 1:
        raise ValueError(f"it has {len(model.inputs)} inputs, not one")
    return model


@cache
def _core() -> Any:
    with _importing:
        if "openvino" not in sys.modules:
            _import_without_telemetry()
        return importlib.import_module("openvino").Core()


def _import_without_telemetry() -> None:
    """Import OpenVINO without its model converter.

    Importing the converter sends a usage report and writes an id into the home folder. The package
    does without it if that import fails. A program that embeds facespace can still use it.
    """
    sys.modules[_CONVERTER] = None  # type: ignore[assignment]  # This makes the import fail.
    try:
        openvino = importlib.import_module("openvino")
    finally:
        del sys.modules[_CONVERTER]

    def import_converter_on_use(name: str) -> Any:
        if name == "convert_model":
            return importlib.import_module(_CONVERTER).convert_model
        raise AttributeError(f"module 'openvino' has no attribute {name!r}")

    vars(openvino).setdefault("__getattr__", import_converter_on_use)
