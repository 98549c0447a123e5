import json
from pathlib import Path

import numpy as np

from tests.people import blurred, face, vector


def test_a_bad_file_stops_nothing_and_a_second_run_adds_nothing(run, people, client):
    Path("people/Ada/broken.jpg").write_bytes(b"not a picture")
    Path("people/README.md").write_text("Staff")
    first = run("enroll", "people")
    assert (first.code, first.out) == (3, "Enrolled 12 faces of 4 people in 'default' (cropped).\n")
    assert "people/Ada/broken.jpg is not an image" in first.err
    assert "README.md" in first.err
    second = json.loads(run("enroll", "people", "--json").out)
    assert (second["enrolled"], second["duplicates"], len(second["skipped"])) == (0, 12, 1)
    assert client.gallery().info().samples == 12


def test_when_nothing_can_be_enrolled_it_fails(run, enrolled):
    Path("bad/Ada").mkdir(parents=True)
    Path("bad/Ada/1.jpg").write_bytes(b"")
    assert run("enroll", "bad").code == 1
    assert run("enroll", "absent").err == "Error: absent: No such file or directory.\n"


def test_one_person_is_enrolled_by_name(run, save, enrolled, client):
    photo = save("tony.png", face("Tony"))
    assert run("enroll", photo, "--name", "Tony", "--metadata", "desk=a=7", "--new").code == 0
    assert client.gallery().subject("Tony").metadata == {"desk": "a=7"}
    assert run("enroll", photo, "--name", "Tony", "--new").code == 1
    client.gallery().train()
    assert "Warning" in run("enroll", "people/Ada/0.png", "--name", "Augusta").err
    assert run("enroll", "people/Ada", "--name", "Ada", "--json").json["duplicates"] == 3
    assert run("enroll", "people", "--new").code == 2


def test_a_flat_folder_goes_into_the_gallery_of_the_variable(run, save, client, monkeypatch):
    monkeypatch.setenv("FACESPACE_GALLERY", "flat")
    for name in ("Ada", "Alan"):
        save(f"flat/{name}_1.png", face(name))
    assert "--name-pattern '{name}_*'" in run("enroll", "flat").err
    assert run("enroll", "flat", "--name-pattern", "{name}_*").code == 0
    assert [subject.name for subject in client.gallery("flat").subjects()] == ["Ada", "Alan"]


def test_tensors_are_enrolled_identified_and_reconstructed(run):
    labels = [person for person in range(5) for _ in range(3)]
    np.savez("table.npz", rows=[vector(p, i) for i, p in enumerate(labels)], labels=labels)
    np.save("probe.npy", vector(3, 99))
    assert run("enroll", "table.npz", "--json").json["framing"] == "tensor"
    assert run("identify", "probe.npy", "--json").json["candidates"][0]["subject"] == "3"
    assert run("reconstruct", "probe.npy").code == 0
    assert np.load("probe-reconstructed.npy").shape == (16,)
    assert "Name a .npy file" in run("reconstruct", "probe.npy", "-o", "a.png").err
    Path("broken.npy").write_bytes(b"junk")
    assert run("identify", "broken.npy", "probe.npy").code == 3


def test_a_folder_warns_kind_by_kind_and_json_lists_every_warning(run, save, people):
    save("people/New hire/0.png", face("Ada", 0))
    for view in range(23):
        save(f"people/Blurry/{view}.png", blurred(face("Tony", view)))
    done = run("enroll", "people", "--framing", "cropped")
    assert done.code == 0
    assert "Warning: people/New hire/0.png matches 'Ada'" in done.err
    assert "Warning: 23 faces are too poor" in done.err
    assert "and 3 more, which --json lists" in done.err
    assert len(run("enroll", "people", "--json").json["warnings"]) == 24


def test_a_csv_file_is_enrolled_and_its_bad_rows_are_reported_by_number(run, people, client):
    Path("people/broken.jpg").write_bytes(b"not a picture")
    sheet = Path("people/staff.csv")
    sheet.write_text(
        "Name;Photo;ID;Team\nAda;Ada\\0.png;007;Engines\n;;;\nAda;Ada/1.png;;Looms\n"
        "Alan;absent.png;012;\nAlan;broken.jpg;;\nAlan;Alan;;\n"
    )
    done = run("enroll", sheet, "--metadata", "Team=none")
    assert (done.code, done.out) == (3, "Enrolled 5 faces of 2 people in 'default' (cropped).\n")
    assert "staff.csv, row 5: There is no file absent.png" in done.err
    assert "staff.csv, row 6: people/broken.jpg is not an image" in done.err
    assert "row 4 gives 'Ada' the Team 'Looms'" in done.err
    assert {each.name: each.metadata for each in client.gallery().subjects()} == {
        "Ada": {"ID": "007", "Team": "Engines"},
        "Alan": {"ID": "012", "Team": "none"},
    }
    sheet.write_text("Wer,Bild,Team\nAda,Ada/0.png,Looms\n")
    again = run("enroll", sheet, "--name-column", "wer", "--photo-column", "bild", "--json").json
    assert (again["enrolled"], again["duplicates"]) == (0, 1)
    assert client.gallery().subject("Ada").metadata == {"ID": "007", "Team": "Looms"}


def test_a_csv_file_with_no_usable_row_fails_and_lists_them(run):
    Path("staff.csv").write_text("name,photo\nAda,a.png\nAlan,b.png\n")
    done = run("enroll", "staff.csv")
    assert (done.code, done.err.count("There is no file")) == (1, 2)
    assert run("enroll", "staff.csv", "--name", "Ada").code == 2
    assert run("enroll", ".", "--name-column", "name").code == 2
