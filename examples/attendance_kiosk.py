"""An attendance kiosk: it greets staff as they walk up, and sends strangers to reception.

    python examples/attendance_kiosk.py STAFF [VIDEO]

STAFF has a folder of photos for each staff number. With no VIDEO, it watches the first webcam.
Staff numbers make better subjects than names do: they are unique, and they never change.
The server is the one that FACESPACE_ADDRESS and FACESPACE_KEY name.
"""

import sys
import time
from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np

from facespace import Client, Outcome, Visit


def frames(file: str | None) -> Iterator[tuple[float, np.ndarray]]:
    video = cv2.VideoCapture(file or 0)
    if not video.isOpened():
        sys.exit(f"{file or 'The webcam'} cannot be read.")
    while (picture := video.read()[1]) is not None:
        seconds = video.get(cv2.CAP_PROP_POS_MSEC) / 1000 if file else time.monotonic()
        yield seconds, cv2.cvtColor(picture, cv2.COLOR_BGR2RGB)


def message(visit: Visit) -> str:
    if not visit.ended:
        return f"Welcome, number {visit.subject}."
    if visit.matched:
        return f"Number {visit.subject} is signed in."
    if visit.outcome is Outcome.AMBIGUOUS or not visit.quality.usable:
        return "Someone could not be recognised, and should use their badge."
    return "A visitor needs to sign in at reception."


def main(staff_photos: str, video: str | None = None) -> None:
    with Client() as client:
        staff = client.gallery("staff")
        photos = ((file.parent.name, file) for file in sorted(Path(staff_photos).glob("*/*.jpg")))
        # A photo that is already there is not stored again, so this is safe at every start.
        for photo in staff.enroll_many(photos, framing="photo"):
            if photo.error:
                print(photo.error, file=sys.stderr)

        # Identifying frame by frame would give a stranger as many chances as there are frames.
        for visit in staff.watch(frames(video), arrivals=True, label="Kiosk"):
            print(message(visit), flush=True)


if __name__ == "__main__":
    if len(sys.argv) not in (2, 3):
        sys.exit(__doc__)
    main(*sys.argv[1:])
