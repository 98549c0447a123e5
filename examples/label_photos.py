"""Say who is in each photo of a folder, with no server to start.

    python examples/label_photos.py PEOPLE PHOTOS

PEOPLE has a folder of portraits for each person. The output is a line of JSON for each photo.
Unposed photos need the face networks: run `facespace networks pull --networks DIR` once, and set
FACESPACE_NETWORKS=DIR.
"""

import json
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from facespace_server import embedded


def main(people: Path, photos: Path) -> None:
    with TemporaryDirectory() as data, embedded(data) as client:
        family = client.gallery("family")
        portraits = ((path.parent.name, path) for path in sorted(people.glob("*/*.jpg")))
        for portrait in family.enroll_many(portraits, framing="photo"):
            if portrait.error:
                print(portrait.error, file=sys.stderr)

        for photo in family.identify_many(sorted(photos.rglob("*.jpg")), all_faces=True):
            if photo.error:
                print(photo.error, file=sys.stderr)
            else:
                # A stranger's subject is None.
                faces = [{"name": face.subject, "box": face.box} for face in photo.faces]
                print(json.dumps({"photo": photo.label, "faces": faces}))


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    main(Path(sys.argv[1]), Path(sys.argv[2]))
