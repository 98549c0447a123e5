"""From what a caller sent to the samples that a gallery of some layout stores or searches for."""

from facespace import Framing
from facespace.errors import NoFaceError
from facespace_server.imaging.arrays import to_tensor
from facespace_server.imaging.decoding import opened
from facespace_server.imaging.framing import refuse_scene
from facespace_server.imaging.networks import Networks
from facespace_server.imaging.photos import capture_crowd, capture_main, checked_box
from facespace_server.imaging.pixels import cut, resize
from facespace_server.imaging.samples import Array, Capture, FaceSample, Layout, Source
from facespace_server.imaging.structure import check_structure


def capture(source: Source, layout: Layout, networks: Networks, *, enrolling: bool) -> Capture:
    """The main face. An enrolment needs it to be larger, and to have no rival."""
    if layout.framing is Framing.PHOTO:
        return capture_main(source, networks, enrolling=enrolling)
    if layout.framing is Framing.CROPPED:
        return Capture(FaceSample(_cropped(source, layout.shape, networks)), None)
    return Capture(FaceSample(to_tensor(source, layout.shape)), None)


def capture_all(source: Source, layout: Layout, networks: Networks) -> list[Capture]:
    """Every face, most prominent first; none if there is none."""
    try:
        if layout.framing is Framing.PHOTO and source.box is None:
            return capture_crowd(source, networks)
        return [capture(source, layout, networks, enrolling=False)]
    except NoFaceError:
        return []


def _cropped(source: Source, shape: tuple[int, ...], networks: Networks) -> Array:
    with opened(source, None if source.box else 4 * max(shape)) as image:
        pixels = image.pixels
        if source.box is not None:
            pixels = cut(pixels, checked_box(source, image))
        check_structure(pixels, source.name)
        if source.box is None and pixels.shape[:2] != shape:
            refuse_scene(image, shape, networks, source.name)
        return resize(pixels, *shape).copy()
