"""From YuNet's raw outputs to faces."""

import numpy as np

from facespace_server.imaging.detection import Detection
from facespace_server.imaging.samples import Array, Floats

STRIDES = (8, 16, 32)
# Two boxes show the same face from this intersection over union, as in OpenCV's FaceDetectorYN.
SAME_FACE = 0.3


def decode_faces(outputs: dict[str, Floats], width: int, least: float) -> list[Detection]:
    """The faces with a confidence of `least` or more, for an input of this `width`.

    At each stride, every cell of a grid proposes a face. Its centre and landmarks are offsets from
    the cell's corner, in strides, and its sides are logarithms.
    """
    proposals = []
    for stride in STRIDES:
        confidences = np.sqrt(outputs[f"cls_{stride}"] * outputs[f"obj_{stride}"]).ravel()
        [cells] = np.nonzero(confidences >= least)
        if len(cells):
            rows, columns = np.divmod(cells, width // stride)
            corners = np.array([columns, rows], np.float32).T
            boxes = outputs[f"bbox_{stride}"][0, cells]
            sides = np.exp(boxes[:, 2:]) * stride
            origins = (corners + boxes[:, :2]) * stride - sides / 2
            points = (
                outputs[f"kps_{stride}"][0, cells].reshape(-1, 5, 2) + corners[:, None]
            ) * stride
            proposals.append(
                np.hstack([origins, sides, confidences[cells, None], points.reshape(-1, 10)])
            )
    if not proposals:
        return []
    return [
        Detection(*row[:5].tolist(), landmarks=row[5:].reshape(5, 2))  # type: ignore[misc]
        for row in _suppress(np.concatenate(proposals))
        if min(row[2], row[3]) >= 1
    ]


def _suppress(proposals: Floats) -> list[Array]:
    """Non-maximum suppression of rows that start with x, y, width, height and confidence."""
    kept = []
    remaining = proposals[np.argsort(-proposals[:, 4], kind="stable")]
    while len(remaining):
        best, others = remaining[0], remaining[1:]
        kept.append(best)
        ends = np.minimum(best[:2] + best[2:4], others[:, :2] + others[:, 2:4])
        across, down = np.maximum(ends - np.maximum(best[:2], others[:, :2]), 0).T
        shared = across * down
        union = best[2] * best[3] + others[:, 2] * others[:, 3] - shared
        remaining = others[shared <= SAME_FACE * union]
    return kept
