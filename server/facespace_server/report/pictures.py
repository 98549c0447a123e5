"""Arrays as pictures inside a page."""

import base64
import io

import numpy as np
from PIL import Image

from facespace_server.imaging.samples import Array


def data_url(kind: str, content: bytes) -> str:
    return f"data:{kind};base64,{base64.b64encode(content).decode()}"


def png(pixels: Array, side: int = 224) -> str:
    """Grey or RGB levels from 0 to 255, shrunk to at most `side` pixels either way."""
    image, file = Image.fromarray(pixels.round().clip(0, 255).astype(np.uint8)), io.BytesIO()
    image.thumbnail((side, side))
    image.save(file, "PNG")
    return data_url("image/png", file.getvalue())


def tensor_png(tensor: Array, low: float, high: float) -> str:
    """The first two modes, at the middle of any others, from black at `low` to white at `high`."""
    plane = tensor[:, :, *(size // 2 for size in tensor.shape[2:])]
    return png((plane - low) / (high - low or 1) * 255)
