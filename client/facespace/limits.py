"""The limits of the service, checked by the SDK before it sends and by the server again."""

from facespace.errors import TooLargeError

IMAGE_BYTES = 64 << 20
IMAGE_PIXELS = 120_000_000
ARRAY_DIMENSIONS = 8
MESSAGE_BYTES = 128 << 20
IMAGES_PER_MESSAGE = 1_000
TOP_K = 1_000
NAME_CHARACTERS = 256
SOURCE_CHARACTERS = 1_024
METADATA_BYTES = 16 << 10
PAGE_SIZE = 1_000


def check(what: str, value: int, limit: int, unit: str, remedy: str) -> None:
    """Refuse a `value` above its `limit`, naming both."""
    if value > limit:
        raise TooLargeError(f"{what} has {value:,} {unit}; the limit is {limit:,}. {remedy}")
