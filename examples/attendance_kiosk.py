"""An attendance kiosk: one decision for each visit, from several camera frames.

    python examples/attendance_kiosk.py STAFF VISITS

STAFF has a folder of photos for each staff number, and VISITS a folder of frames for each visit.
Staff numbers make better subjects than names do: they are unique, and they never change.
The server is the one that FACESPACE_ADDRESS and FACESPACE_KEY name.
"""

import sys
from pathlib import Path

from facespace import Client, Identification, Outcome


def folders(root: Path) -> dict[str, list[Path]]:
    return {
        each.name: sorted(each.glob("*.jpg")) for each in sorted(root.iterdir()) if each.is_dir()
    }


def greeting(result: Identification) -> str:
    match result.outcome:
        case Outcome.MATCH:
            return f"Welcome. Number {result.subject} is signed in."
        case Outcome.NO_FACE:
            return "Please look at the camera."
        case Outcome.AMBIGUOUS:
            return "Please use your badge."
        case _:
            return "Please sign in at reception."


def main(staff_photos: Path, visits: Path) -> None:
    with Client() as client:
        staff = client.gallery("staff")
        photos = ((number, p) for number, own in folders(staff_photos).items() for p in own)
        # A photo that is already there is not stored again, so this is safe at every start.
        for photo in staff.enroll_many(photos, framing="photo"):
            if photo.error:
                print(photo.error, file=sys.stderr)

        for visit, frames in folders(visits).items():
            # Asking frame by frame would give a stranger as many chances as there are frames.
            print(f"{visit}: {greeting(staff.identify_sequence(frames))}")


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    main(Path(sys.argv[1]), Path(sys.argv[2]))
