"""What a network is and takes, from the JSON file beside it."""

import json
from dataclasses import MISSING, asdict, dataclass, fields
from pathlib import Path
from typing import Any, Literal

from facespace.errors import NotReadyError
from facespace_server.imaging.samples import FACE_SIDE

_LARGEST_SIDE = 1024
# For a field of each type: what JSON may give it, and the words for that.
_JSON_TYPES: dict[object, tuple[tuple[type, ...], str]] = {
    float: ((int, float), "a number"),
    int: ((int,), "a whole number"),
    str: ((str,), "text"),
    bool: ((bool,), "true or false"),
}


@dataclass(frozen=True)
class Reference:
    """Cosine distances that were measured on people at large.

    Half of all pairs of different people are within `median`, and so on. A face within
    `unreadable` of the embeddings of unreadable pictures is poor.
    """

    median: float
    one_in_100: float
    one_in_10000: float
    unreadable: float = 0
    source: str = ""
    measured: bool = True
    people: int = 0  # that it was measured on, if that is known

    def __post_init__(self) -> None:
        if not 0 < self.one_in_10000 < self.one_in_100 < self.median <= 2:
            raise ValueError("its reference needs 0 < one_in_10000 < one_in_100 < median <= 2")
        if not 0 <= self.unreadable <= 2:
            raise ValueError("unreadable must be from 0 to 2")
        if not isinstance(self.people, int) or self.people < 0:
            raise ValueError("people must be a whole number")


@dataclass(frozen=True)
class NetworkRecord:
    """The defaults are SFace's interface. An embedder takes a square face, `size` a side."""

    role: Literal["detector", "embedder"] = "embedder"
    size: int = FACE_SIDE
    channels: Literal["rgb", "bgr"] = "rgb"
    black: float = 0
    white: float = 255
    reference: Reference | None = None

    def __post_init__(self) -> None:
        if self.role not in ("detector", "embedder"):
            raise ValueError('role must be "detector" or "embedder"')
        if self.channels not in ("rgb", "bgr"):
            raise ValueError('channels must be "rgb" or "bgr"')
        if not 1 <= self.size <= _LARGEST_SIDE:
            raise ValueError(f"size must be from 1 to {_LARGEST_SIDE}")
        if not -1e6 < self.black < self.white < 1e6:
            raise ValueError("black must be a number below white")

    @property
    def interface(self) -> tuple[int, str, float, float]:
        """All that changes an embedding."""
        return self.size, self.channels, float(self.black), float(self.white)


# By the SHA-256 of the network. `make constants` reproduces the distances.
KNOWN_REFERENCES = {
    # OpenCV gives SFace 99.60% on LFW's pairs at a distance of 0.637. Even if every error is a
    # false match, at most 0.8% of different people are that near; this counts them as 1%. The
    # tail's slope is that of the MobileFaceNet below, whose architecture it has. Nothing is
    # published on poor pictures, so only the very worst are called unreadable.
    "0ba9fbfa01b5270c96627c4ef784da859931e02f04419c829e83484087c34e79": Reference(
        1, 0.637, 0.456, 0.45, "derived from OpenCV's published figures", measured=False
    ),
    # The MobileFaceNet of the published figures, on the half of LFW's people that is for tuning.
    "4a27bfe40207221a2c82ccde932d3b96e792c8919c1844863787a73643c84ec5": Reference(
        0.995, 0.655, 0.469, 0.576, "1,439 faces of 1,439 people", people=1_439
    ),
}


def record_path(network: Path) -> Path:
    return network.with_suffix(".json")


def default_role(network: Path) -> str:
    return "detector" if "yunet" in network.name.lower() else "embedder"


def read_record(network: Path) -> NetworkRecord:
    """The record of an .onnx file. Without a JSON file, it has the default values."""
    path = record_path(network)
    try:
        values = _checked(json.loads(path.read_bytes()) if path.exists() else {}, NetworkRecord)
        values.setdefault("role", default_role(network))
        if values.get("reference") is not None:
            values["reference"] = Reference(**_checked(values["reference"], Reference))
        return NetworkRecord(**values)
    except (OSError, RecursionError, ValueError) as error:
        raise NotReadyError(
            f"{path.name} in the networks folder is not a network's record: {error}. "
            "Correct or remove it."
        ) from error


def write_record(network: Path, record: NetworkRecord) -> None:
    path = record_path(network)
    draft = path.with_name(f".{path.name}")
    try:
        draft.write_text(json.dumps(asdict(record), indent=2) + "\n")
        draft.replace(path)  # A running server sees the whole file or none of it.
    except OSError as error:
        raise NotReadyError(f"{path} cannot be written: {error.strerror}.") from error


def _checked(values: object, kind: type[NetworkRecord | Reference]) -> dict[str, Any]:
    """Parsed JSON, if it has the fields of `kind`. The errors are for whoever wrote it."""
    name = "reference" if kind is Reference else "record"
    known = {field.name: field for field in fields(kind)}
    if not isinstance(values, dict):
        raise ValueError(f"a {name} must be a JSON object")
    if unknown := [key for key in values if key not in known]:
        raise ValueError(f"a {name} has no field {unknown[0]!r}, only {', '.join(known)}")
    for key, field in known.items():
        if key not in values and field.default is MISSING:
            raise ValueError(f"the {name} lacks {key}")
        if key in values and field.type in _JSON_TYPES:
            allowed, words = _JSON_TYPES[field.type]
            if type(values[key]) not in allowed:
                raise ValueError(f"{key} must be {words}")
    return values
