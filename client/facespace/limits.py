"""The limits of the service, checked by the SDK before it sends and by the server again."""

from facespace.errors import InvalidInputError, TooLargeError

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
FRAME_BYTES = 32 << 20
FRAME_SECONDS = 1e11  # Today's Unix time in milliseconds is more.
SIGHTING_DAYS = 3_650
SIGHTINGS = 1_000_000
GROUPED_FACES = 100_000
CROPS = 5_000


def check(what: str, value: int, limit: int, unit: str, remedy: str) -> None:
    """Refuse a `value` above its `limit`, naming both."""
    if value > limit:
        raise TooLargeError(f"{what} has {value:,} {unit}; the limit is {limit:,}. {remedy}")


def check_frame_time(seconds: float, before: float) -> None:
    """Refuse a frame's time unless it is a number of seconds, and not earlier than the last."""
    if not abs(seconds) <= FRAME_SECONDS:
        raise InvalidInputError(
            f"A frame's time cannot be {seconds:g}. Give seconds, within ±{FRAME_SECONDS:g}."
        )
    if seconds < before:
        raise InvalidInputError(
            f"A frame's time is {seconds:.3f} s, but the one before had {before:.3f} s. "
            "Use a clock that never goes backwards, such as time.monotonic()."
        )
