"""What Pillow does not tell of a JPEG: how many scans it has, and whether they are whole."""

import io
import re
import zlib

from PIL import Image

END_MARKER = b"\xff\xd9"
# Its last byte is the number of channels in the scan (ITU-T T.81, B.2.3).
SCAN_HEADER = re.compile(rb"\xff\xda\x00(?:\x08\x01|\x0a\x02|\x0c\x03|\x0e\x04)")
COEFFICIENTS = 64  # in a block of 8 x 8
# Arbitrary data, also after each restart marker, in case the decoder is waiting for one.
JUNK = b"".join(bytes([*range(37, 255, 7), 0xFF, marker]) for marker in range(0xD0, 0xD8)) * 2


def count_scans(data: bytes) -> int:
    return sum(1 for _ in SCAN_HEADER.finditer(data))


def lacks_only_end_marker(data: bytes) -> bool:
    """Whether `data` is a JPEG that holds its whole picture, as some cameras' frames do.

    Given an end marker, the decoder silently makes up whatever is missing. So it is given two
    different endings: only a whole picture comes out the same from both.
    """
    data = data.removesuffix(END_MARKER[:1])
    try:
        return _has_last_scan(data) and _checksum(data) == _checksum(data + JUNK)
    except Exception:  # The decoder raises exceptions of every type.
        return False


def _has_last_scan(data: bytes) -> bool:
    """Whether the scans that have begun give every coefficient down to its lowest bit."""
    stream = io.BytesIO(data)
    channels = len(Image.open(stream, formats=["JPEG"]).getbands())
    first_scan = data.rindex(b"\xff\xda", 0, stream.tell())  # Skips the scans of any thumbnail.
    finished = 0
    for header in SCAN_HEADER.finditer(data, first_scan):
        in_scan = header[0][-1]
        after_channels = header.end() + 2 * in_scan
        first, last, bits = data[after_channels : after_channels + 3]
        if bits & 0x0F == 0:
            finished += in_scan * (last - first + 1)
    return finished >= channels * COEFFICIENTS


def _checksum(data: bytes) -> int:
    with Image.open(io.BytesIO(data + END_MARKER), formats=["JPEG"]) as image:
        return zlib.crc32(image.tobytes())
