"""Ways in which a picture of a face goes wrong. Each takes a picture and the face's box in it."""

import cv2
import numpy as np


def blurred(share):
    """Out of focus, by a share of the face's width."""
    return lambda pixels, box: cv2.GaussianBlur(pixels, (0, 0), share * box[2])


def shaken(share):
    return lambda pixels, box: cv2.blur(pixels, (round(share * box[2]), 1))


def pixelated(blocks):
    def spoil(pixels, box):
        scale, size = blocks / box[2], pixels.shape[1::-1]
        small = cv2.resize(pixels, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
        return cv2.resize(small, size, interpolation=cv2.INTER_NEAREST)

    return spoil


def exposed(gain, noise=0):
    def spoil(pixels, box):
        grain = np.random.default_rng(int(pixels.sum())).normal(0, noise, pixels.shape)
        return (gain * pixels.astype(float) + grain).clip(0, 255).round().astype(np.uint8)

    return spoil


def compressed(quality):
    def spoil(pixels, box):
        file = cv2.imencode(".jpg", pixels, [cv2.IMWRITE_JPEG_QUALITY, quality])[1]
        return cv2.imdecode(file, cv2.IMREAD_UNCHANGED)

    return spoil


def covered(top, bottom, colour):
    """A patch across the face, between two shares of its height."""

    def spoil(pixels, box):
        x, y, width, height = box
        centre = round(x + width / 2), round(y + height * (top + bottom) / 2)
        radii = round(0.5 * width), round(0.55 * height * (bottom - top))
        return cv2.ellipse(pixels.copy(), centre, radii, 0, 0, 360, colour, cv2.FILLED)

    return spoil


def upside_down(pixels, box):
    return pixels[::-1, ::-1].copy()


SPOILERS = {
    "soft": blurred(0.02),
    "blurred": blurred(0.035),
    "very blurred": blurred(0.06),
    "shaken": shaken(0.2),
    "pixelated": pixelated(10),
    "finely pixelated": pixelated(18),
    "grainy": exposed(1, noise=30),
    "dark": exposed(0.08, noise=3),
    "burnt out": exposed(3),
    "compressed": compressed(4),
    "masked": covered(0.52, 1.0, (150, 195, 225)),
    "in sunglasses": covered(0.27, 0.5, (15, 15, 15)),
    "upside down": upside_down,
}
