import csv
import dataclasses
import io
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from facespace import Box, Candidate, Identification, Outcome
from facespace_server.cli.files.annotation import draw
from facespace_server.imaging.drawn import draw_photo
from tests.people import blurred, face


def test_one_image_gets_its_name_and_its_candidates(run, enrolled):
    lines = run("identify", "people/Ada/0.png", "-k", 2).out.splitlines()
    assert lines[0] == "people/Ada/0.png: Ada"
    assert (lines[3].split()[::3], len(lines)) == (["Ada", "yes"], 5)


def test_every_file_gets_a_line_and_the_exit_code_is_honest(run, save, enrolled):
    save("blank.png", np.zeros((112, 92), np.uint8))
    done = run("identify", "people/Alan", "blank.png", "absent.png", "--json")
    assert [line["subject"] or line["outcome"] for line in done.lines] == [
        *["Alan"] * 3,
        *["no_face", "error"],
    ]
    assert (done.code, done.lines[-1]["error"]["reason"]) == (3, "INVALID_INPUT")
    assert run("identify", "blank.png").code == 0
    assert run("identify", "absent.png")[:2] == (1, "")
    assert run("identify", "people/Alan", "--sequence", "--json").json["subject"] == "Alan"


def test_names_stay_text_in_a_spreadsheet_and_a_terminal(run, save, enrolled, client):
    client.gallery().rename_subject("Ada", "=1+1 [red]x[/red] :smile:")
    hostile = save("@\x1b[2J\u202e\n.png", face("Ada", 0))
    [row] = csv.DictReader(io.StringIO(run("identify", hostile, "--csv").out))
    assert (row["file"], row["subject"][:5]) == ("'@\\x1b[2J\\u202e\\n.png", "'=1+1")
    shown = run("identify", hostile).out + run("subjects", "list").out
    assert shown.count("=1+1 [red]x[/red] :smile:") == 3
    assert not {"\x1b", "\u202e"} & set(shown + run("identify", hostile, "--json").out)


def test_verify_succeeds_only_for_a_match(run, enrolled):
    assert run("verify", "Ada", "people/Ada/0.png", "--json").json["matched"]
    assert run("verify", "Alan", "people/Ada/0.png").code == 4
    assert run("verify", "Ada", "absent.png").code == 1


def test_a_reconstruction_and_its_residual_add_up(run, enrolled):
    assert run("train", "--method", "bdpca", "--rank", "18x4").code == 0
    options = "--rank", "9,2", "-o", "a.npy", "--residual", "b.npy", "--json"
    assert run("reconstruct", "people/Ada/0.png", *options).json["rank"] == [9, 2]
    np.testing.assert_allclose(np.load("a.npy") + np.load("b.npy"), face("Ada", 0), atol=0.01)
    assert run("reconstruct", "people/Ada/0.png").code == 0
    assert Image.open("0-reconstructed.png").size == (92, 112)
    assert "overwrite" in run("reconstruct", "people/Ada/0.png", "-o", "people/Ada/0.png").err
    assert "no known format" in run("reconstruct", "people/Ada/0.png", "-o", "a.what").err


def test_every_json_line_has_every_field_of_the_result(run, enrolled):
    lines = run("identify", "people/Ada/0.png", "absent.png", "--json").lines
    expected = {field.name for field in dataclasses.fields(Identification)}
    assert [set(line) - expected for line in lines] == [
        {"file", "subject", "distance", "error", "between"}
    ] * 2
    assert all(expected <= set(line) for line in lines)
    assert (lines[1]["outcome"], lines[1]["threshold"], lines[1]["model_version"]) == (
        "error",
        None,
        None,
    )


def test_an_archive_is_labelled_and_annotated_upright(run, save, client):
    for person, name in enumerate(["Zoë", "Grace"]):
        client.gallery().enroll(name, [draw_photo([person], view) for view in range(3)])
    group, exif = draw_photo([0, 1], 5), Image.Exif()
    exif[0x0112] = 6
    save("photos/2026/empty.png", np.zeros_like(group))
    Image.fromarray(np.rot90(group)).save("photos/group.png", exif=exif)
    assert "box" in run("identify", "photos", "--all-faces").out
    assert "box" not in run("identify", "photos").out
    lines = run("identify", "photos", "--all-faces", "--annotate", "--json").lines
    assert lines[0]["outcome"] == "no_face"
    assert {line["candidates"][0]["subject"] for line in lines[1:]} == {"Zoë", "Grace"}
    changed = (np.asarray(Image.open("annotated/group.png")) != group).any(axis=2)
    assert all(changed[line["box"]["y"], line["box"]["x"]] for line in lines[1:])
    assert changed.mean() < 0.1
    assert Path("annotated/2026/empty.png").exists()
    assert "replace originals" in run("identify", "photos", "--annotate", "-o", "photos").err
    run("identify", "photos/group.png", "--all-faces", "-o", "named.png")
    assert Path("named.png").read_bytes() == Path("annotated/group.png").read_bytes()


@pytest.mark.parametrize("letters", ["ëễ", "ŁØ", "ЖД", "λπ"])
def test_letters_beyond_ascii_are_drawn_as_themselves(letters):
    def drawn(name):
        candidates = (Candidate(name, 0, True, 1, {}),)
        result = Identification(Outcome.MATCH, candidates, 1, 1, Box(10, 10, 50, 50))
        return draw(Image.new("RGB", (100, 100)), [result]).tobytes()

    missing = "\U0010fffd"
    assert len({drawn(letter) for letter in (*letters, missing)}) == 3


def test_a_poor_face_is_unknown_with_the_reason_and_what_to_do(run, save, enrolled):
    poor = save("poor.png", blurred(face("Ada")))
    alone, among = run("identify", poor), run("identify", poor, "people/Ada")
    verified = run("verify", "Ada", poor)
    for text in (alone.out, among.err, verified.out):
        assert all(words in text for words in ("poor.png", "blurred", "sharper photo"))
    assert (alone.code, among.code, verified.code) == (0, 0, 4)
    for command in (["identify"], ["verify", "Ada"]):
        [line] = run(*command, poor, "--json").lines
        assert (line["outcome"], line["quality"]["usable"]) == ("unknown", False)
        assert "blurred" in line["quality"]["problems"]
        assert run(*command, "people/Ada/0.png", "--json").json["quality"]["usable"]
    [row] = csv.DictReader(io.StringIO(run("identify", poor, "--csv").out))
    assert "blurred" in row["problems"]


def test_csv_adds_the_metadata_of_a_match_after_its_own_columns(run, save, enrolled, client):
    client.gallery().enroll("Ada", face("Ada"), metadata={"id": "007", "file": "=1+1"})
    poor = save("poor.png", blurred(face("Ada")))
    keys = "--metadata", "id", "--metadata", "file"
    done = run("identify", "people/Ada/0.png", "people/Alan/0.png", poor, "--csv", *keys)
    headings, *rows = csv.reader(io.StringIO(done.out))
    assert ",".join(headings) == (
        "file,outcome,subject,distance,threshold,x,y,width,height,error,problems,"
        "between_1,between_2,metadata.id,metadata.file"
    )
    assert [row[-2:] for row in rows] == [["007", "'=1+1"], ["", ""], ["", ""]]
    assert run("identify", poor, *keys).code == 2


def test_only_an_admin_sees_whom_an_ambiguous_face_is_between(run, enrolled, client):
    client.gallery().enroll("=Twin", [face("Ada", view) for view in range(3)])
    photos = "people/Ada/0.png", "people/Alan/0.png"
    tied, clear = run("identify", *photos, "--json", "-k", 1).lines
    assert (tied["outcome"], tied["between"]) == ("ambiguous", ["Ada", "=Twin"])
    assert (len(tied["candidates"]), clear["between"]) == (1, None)
    [row] = csv.DictReader(io.StringIO(run("identify", photos[0], "--csv").out))
    assert (row["subject"], row["between_1"], row["between_2"]) == ("", "Ada", "'=Twin")
    assert "Ada or =Twin" in run("identify", *photos).out
    assert "too near Ada and =Twin" in run("identify", photos[0]).out
    kiosk = run("keys", "create", "kiosk", "--scope", "identify").out.strip()
    for options in ([], ["--csv"], ["--json"]):
        shown = run("identify", *photos, *options, "--key", kiosk).out
        assert "ambiguous" in shown
        assert "Twin" not in shown
