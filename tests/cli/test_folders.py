import re
import unicodedata
from pathlib import Path

import numpy as np
import pytest

from facespace import InvalidInputError
from facespace_server.cli.files.folders import find_images, find_one, find_people

JPEG = b"\xff\xd8\xff\xe0"


@pytest.fixture
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def write(*names, data=JPEG):
        for name in names:
            (path := Path("root", name)).parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(data)
        return [Path("root")]

    return write


def found(listing):
    return [(entry.subject, entry.label.removeprefix("root/")) for entry in listing.samples]


def test_a_folder_is_taken_as_it_comes(files):
    decomposed = unicodedata.normalize("NFD", "Zoë")
    files("s10/1.JPG", "s2/10.jpg", "s2/9.jpg", "s2/trip/bare", f"{decomposed}/a.left", "Zoë/b.png")
    files(".git/x.jpg", "s2/._9.jpg", "__MACOSX/s2/9.jpg", "loose.jpg")
    root = files("README", "s2/Thumbs.db", "s2/.DS_Store", data=b"BMW drivers, photographed")
    Path("root/s2/circle").symlink_to("..")
    listing = find_people(root)
    assert found(listing) == [
        ("s2", "s2/9.jpg"),
        ("s2", "s2/10.jpg"),
        ("s2", "s2/trip/bare"),
        ("s10", "s10/1.JPG"),
        ("Zoë", f"{decomposed}/a.left"),
        ("Zoë", "Zoë/b.png"),
    ]
    assert [path.name for path in listing.ignored] == ["README", "Thumbs.db"]
    assert [skipped.label for skipped in listing.skipped] == ["root/loose.jpg"]


@pytest.mark.parametrize(
    ("names", "people"),
    [
        (["Ada_Lovelace_1.jpg", "Alan_02.jpg"], ["Ada_Lovelace", "Alan"]),
        (["Ada (1).jpg", "Alan Turing (2).jpg"], ["Ada", "Alan Turing"]),
        (["ada1.jpg", "alan22.jpg"], ["ada", "alan"]),
        (["s01.happy", "s01.sad", "s02.sad"], ["s01", "s01", "s02"]),
        (["Ada Lovelace.jpg", "Mary-Jane.jpg"], ["Ada Lovelace", "Mary-Jane"]),
        (["Ada_1.jpg", "Ada_2.jpg"], ["Ada", "Ada"]),
        (["Ada.jpg", "Ada (2).jpg", "Alan.jpg"], ["Ada", "Ada", "Alan"]),
        (["Agent 47.jpg", "R2D2.jpg"], ["Agent 47", "R2D2"]),
        (["E01_1.jpg", "E01_2.jpg", "E02_1.jpg"], ["E01", "E01", "E02"]),
        (["HR-01_a.jpg", "HR-01_b.jpg", "HR-02_a.jpg"], ["HR-01", "HR-01", "HR-02"]),
        (["1001_1.jpg", "1001_2.jpg", "1002_1.jpg"], ["1001", "1001", "1002"]),
        (["李_1.jpg", "李_2.jpg", "王_1.jpg"], ["李", "李", "王"]),
    ],
)
def test_a_flat_folder_is_refused_with_a_pattern_that_works(files, names, people):
    with pytest.raises(InvalidInputError) as refusal:
        find_people(files(*names))
    pattern = re.search(r"--name-pattern '(.+?)',", str(refusal.value))[1]
    assert [entry.subject for entry in find_people(files(), pattern).samples] == people


@pytest.mark.parametrize(
    "ids",
    [
        [f"E{number:04}" for number in range(1, 151)],
        [f"acme-{number}" for number in range(1, 151)],
        ["E0001", "E0002"],
        ["HR-001", "HR-002", "IT-001"],
        ["staff_7", "staff_8"],
        ["100234", "100871"],
    ],
    ids=lambda ids: ids[0],
)
def test_files_named_by_id_are_read_as_a_person_each(files, ids):
    with pytest.raises(InvalidInputError, match=f"finds {len(ids)} people") as refusal:
        find_people(files(*(f"{name}.jpg" for name in ids)))
    pattern = re.search(r"--name-pattern '(.+?)',", str(refusal.value))[1]
    assert [entry.subject for entry in find_people(files(), pattern).samples] == ids


@pytest.mark.parametrize("names", [("1.jpg", "IMG_0002.jpg"), ("beach.jpg", "passport.jpg")])
def test_one_persons_folder_is_refused_with_the_option_for_it(files, names):
    with pytest.raises(InvalidInputError, match="--name NAME"):
        find_people(files(*names))


@pytest.mark.parametrize(
    "pattern", ["*-{name}", "*-{name}.jpg", r"\d+-(.+)", r"(\d+)-(?P<name>.+)"]
)
def test_a_pattern_is_a_template_or_a_regular_expression(files, pattern):
    listing = find_people(files("07-Mary-Jane.JPG", "other.jpg"), pattern)
    assert found(listing) == [("Mary-Jane", "07-Mary-Jane.JPG")]
    assert "does not fit" in listing.skipped[0].why


@pytest.mark.parametrize("pattern", ["*", "no group", "(unclosed"])
def test_a_pattern_without_a_name_is_refused(files, pattern):
    with pytest.raises(InvalidInputError, match="where the name is"):
        find_people(files("a.jpg"), pattern)


def test_arrays_are_one_a_file_one_a_key_or_one_a_labelled_row(files):
    root, rows = files("Ada/damaged.npz"), np.arange(6.0).reshape(3, 2)
    np.save("root/Ada/one.npy", rows)
    np.savez("root/Ada/two.npz", left=rows, right=rows)
    np.savez("root/table.npz", X=rows, y=[5, 5, 6])
    np.savez("root/uneven.npz", X=rows, labels=["a"])
    listing = find_people(root)
    assert [subject for subject, _ in found(listing)] == ["Ada", "Ada", "Ada", "5", "5", "6"]
    assert [entry.read().shape for entry in listing.samples] == [(3, 2)] * 3 + [(2,)] * 3
    assert [Path(s.label).name for s in listing.skipped] == ["damaged.npz", "uneven.npz"]
    with pytest.raises(InvalidInputError, match="3 samples"):
        find_one(Path("root/table.npz"))


def test_a_pickle_is_never_loaded(files):
    files("README", data=b"")
    np.save("root/objects.npy", np.array([{}]))
    with pytest.raises(InvalidInputError, match="holds objects"):
        find_one(Path("root/objects.npy")).read()


def test_a_folder_with_no_images_is_refused(files):
    with pytest.raises(InvalidInputError, match="no image or array in root"):
        find_images(files("notes.txt", data=b"text"))
