import csv
import io
import stat
from pathlib import Path

import pytest
from PIL import Image

from facespace import EmbeddedPhoto, errors, limits
from facespace_server.imaging.drawn import draw_face, draw_photo
from tests.people import blurred, face


@pytest.fixture
def seen(run, enrolled, save):
    """Ada and Grace have come in, and two strangers: three times and twice."""
    assert "keeps sightings for 7 days" in run("sightings", "keep", 7).out
    for name in "Grace", "Ada", "Grace":
        run("identify", save("visitor.png", face(name)), "--label", "=door")
    for person, views in (20, 3), (21, 2):
        for view in range(views):
            save(f"strangers/{person}-{view}.png", draw_face(person, view))
    run("identify", "strangers")
    run("sightings", "list")  # A sighting has no id until it is stored, which this waits for.


def rows(done):
    return list(csv.DictReader(io.StringIO(done.out)))


def test_a_gallery_that_keeps_none_says_how_to_start(run, enrolled):
    for command in ("sightings", "list"), ("sightings", "attendance"), ("groups", "list"):
        assert "`facespace sightings keep DAYS` starts" in run(*command).err


def test_who_came_today_as_a_table_and_as_csv_in_which_text_stays_text(run, seen):
    run("subjects", "rename", "Ada", '=cmd|"x",\x1b[2J')
    table = run("sightings", "attendance", "--since", "yesterday").out
    assert [line.split()[0] for line in table.splitlines()][:2] == ["subject", "Grace"]
    assert "\x1b" not in table
    came = rows(run("sightings", "attendance", "--since", "8h", "--csv"))
    assert [(row["subject"], row["sightings"]) for row in came] == [
        ("Grace", "2"),
        ('\'=cmd|"x",\\x1b[2J', "1"),
    ]
    assert run("sightings", "attendance", "--until", "2020-01-31 09:00", "--json").json == []
    of_grace = rows(run("sightings", "list", "Grace", "--csv"))
    assert [(row["sighting"], row["label"]) for row in of_grace] == [
        ("3", "'=door"),
        ("1", "'=door"),
    ]
    unknown = run("sightings", "list", "--unknown", "--limit", 2, "--json").json
    assert [each["label"] for each in unknown] == ["strangers/21-1.png", "strangers/21-0.png"]
    assert "is no time" in run("sightings", "list", "--since", "31/1").err
    assert "8 held, 0 dropped; kept for 7 days" in run("status").out


def test_what_erases_sightings_asks_first(run, seen):
    assert run("sightings", "show", 1, "-o", "crop.jpg").code == 0
    assert Image.open("crop.jpg").size == (92, 112)
    assert run("sightings", "keep", 30).code == 0
    for command in ("keep", 0), ("keep", 7), ("keep", 30, "--limit", 2), ("delete", 1):
        assert "Pass --yes" in run("sightings", *command).err
    assert run("sightings", "delete", 1, "--yes").code == 0
    assert "3 samples and 1 sighting" in run("subjects", "delete", "Grace", "--yes").out
    assert run("sightings", "keep", 0, "--yes", "--json").json["sightings"] == 0


def test_a_wrong_name_is_corrected(run, seen):
    assert "Gave 2 sightings to 'Ada'" in run("sightings", "move", 1, 3, 1, "--to", "Ada").out
    assert "now numbered 9." in run("sightings", "move", 2, "--unknown").out
    assert [each["id"] for each in run("sightings", "list", "Ada", "--json").json] == [3, 1]
    for options in (), ("--to", "Ada", "--unknown"):
        assert "either --to NAME or --unknown" in run("sightings", "move", 1, *options).err


def test_groups_are_looked_at_pruned_named_and_dismissed(run, seen):
    first, second = run("groups", "list", "--crops", "faces", "--json").json
    assert sorted(map(str, Path("faces").glob("*/*"))) == sorted(
        f"faces/group-{group['id']}/{each['id']}.jpg"
        for group in (first, second)
        for each in group["sightings"]
    )
    assert [row["group"] for row in rows(run("groups", "list", "--csv"))].count(
        str(first["id"])
    ) == 3
    assert run("groups", "remove", first["sightings"][0]["id"]).code == 0
    assert len(run("groups", "show", first["id"]).out.splitlines()) == 3
    assert "of 'Tony', and named 2 sightings" in run("groups", "name", first["id"], "Tony").out
    assert "Pass --yes" in run("groups", "dismiss", second["id"]).err
    assert run("groups", "dismiss", second["id"], "--yes").code == 0
    assert "There is no group" in run("groups", "list").err


def test_a_listing_of_groups_says_that_the_server_has_no_embedder(run, seen):
    for fewest in 2, 99:
        assert "facespace networks pull" in run("groups", "list", "--min-size", fewest).err


@pytest.fixture
def archive(save):
    """One photo thrice, one twice, one once, and a blurred one: with no embedder, copies group."""
    for person, copies in (0, 3), (1, 2), (2, 1):
        for copy in range(copies):
            save(f"archive/={person} {copy}.JPG", draw_photo([person], 0), "JPEG")
    save("archive/z/blurred.png", blurred(draw_photo([0], 1)))


def test_a_folder_is_grouped_and_leaves_nothing_on_the_server(run, archive, client, tmp_path):
    def stored():
        return [path.read_bytes() for path in sorted(tmp_path.glob("data/facespace.db*"))[::2]]

    before = stored()
    done = run("group", "archive", "--json")
    assert [line["group"] for line in done.lines] == [1, 1, 1, 2, 2, None, None]
    assert done.lines[0]["file"] == "archive/=0 0.JPG"
    assert list(done.lines[0]["box"]) == ["x", "y", "width", "height"]
    assert "5 in 2 groups, 1 seen once, and 1 too poor" in done.err
    assert "facespace networks pull" in done.err
    assert (stored(), client.galleries()) == (before, [])


def test_the_crops_of_a_folder_are_private_and_can_be_renamed_and_enrolled(run, archive, client):
    Path("archive/broken.jpg").write_text("no picture")
    done = run("group", "archive", "--crops", "crops", "--csv")
    assert (done.code, len(rows(done))) == (3, 7)
    assert "archive/broken.jpg is not an image" in done.err
    assert sorted(path.name for path in Path("crops").iterdir()) == ["group-1", "group-2"]
    assert not any(stat.S_IMODE(path.stat().st_mode) & 0o077 for path in Path("crops").rglob("*"))
    assert "not an empty folder" in run("group", "archive", "--crops", "crops").err
    Path("crops/group-1").rename("crops/Ada")
    assert run("enroll", "crops").code == 0
    assert client.gallery().identify("archive/=0 0.JPG").subject == "Ada"


def test_embeddings_that_are_foreign_damaged_or_too_many_are_refused(client, monkeypatch):
    [photo] = client.embed_faces([draw_photo([0], 0)])
    [found] = photo.faces
    assert client.group_faces([]).faces == ()
    good = found.embedding
    for bad in b"x" + good[1:], good[:-2], good[:-2] + b"\xff\xff":
        damaged = EmbeddedPhoto("", (type(found)(found.box, found.quality, bad),))
        with pytest.raises(errors.InvalidInputError, match="Embed the photos again"):
            client.group_faces([photo, damaged])
    with pytest.raises(errors.InvalidInputError, match="results of embed_faces"):
        client.group_faces(["photo.jpg"])
    monkeypatch.setattr(limits, "GROUPED_FACES", 2)
    with pytest.raises(errors.TooLargeError, match="in parts"):
        client.group_faces([photo] * 3)
