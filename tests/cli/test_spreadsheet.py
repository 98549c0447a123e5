from pathlib import Path

import pytest

from facespace import InvalidInputError
from facespace_server.cli.files.spreadsheet import Spreadsheet

CLEAN = 'name,photo,id\nZoë,photos/zoë.png,007\n"Hopper, Grace",photos/g.png,012\n'


@pytest.fixture
def read(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("hr/photos").mkdir(parents=True)
    for name in ("zoë.png", "g.png"):
        Path("hr/photos", name).touch()

    def read(text, name=(), photo=(), encoding="utf-8", file="hr/people.csv"):
        Path(file).write_bytes(text.encode(encoding))
        return Spreadsheet(Path(file), name, photo).found

    return read


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("\n", ",,\n,,,,\n\n"),
        CLEAN.replace("ë", "e\u0308"),
        CLEAN.replace("photos/", ".\\Photos\\").replace(".png", ".PNG"),
        CLEAN.replace("007", '="007"'),
        CLEAN.replace(" Grace", "\xa0 Grace"),
        CLEAN.replace("007\n", "007\nname,photo,id\n"),
        "Staff, May\n\n" + CLEAN.replace("name,photo", " Full Name , Image_Path"),
        'sep=;\n"name";"photo";"id"\nZoë;photos/zoë.png;007\nHopper, Grace;photos/g.png;012',
        "\tid\tfile\tperson\n0\t007\tphotos/zoë.png\tZoë \n1\t012\tphotos/g.png\tHopper, Grace",
    ],
)
def test_a_file_reads_the_same_however_it_was_saved(read, text):
    found = read(text)
    assert [(each.subject, each.label, each.metadata) for each in found.samples] == [
        ("Zoë", "hr/photos/zoë.png", {"id": "007"}),
        ("Hopper, Grace", "hr/photos/g.png", {"id": "012"}),
    ]
    assert not found.skipped


def test_a_name_may_be_an_id_or_in_two_columns_and_photos_in_several(read):
    assert read("Employee No.,photo\n007,photos/g.png").samples[0].subject == "007"
    assert read(CLEAN, name=["ID"]).samples[0].metadata == {"name": "Zoë"}
    found = read("Surname,First name,Photo 1,Photo 2\nHopper,Grace,photos/g.png,photos/zoë.png")
    assert [each.subject for each in found.samples] == ["Grace Hopper"] * 2


@pytest.mark.parametrize(
    ("row", "why"),
    [
        (",photos/g.png", "no name"),
        ("Ada", "no photo"),
        ("Ada,photos/a.png", "no file photos/a.png"),
        ("Ada,photos/g.png/a.png", "no file"),
        ("Ada,C:\\photos\\g.png", "Windows drive"),
        ("Ada,https://example.org/g.png", "link"),
        ("Lovelace, Ada,photos/g.png,1", "more cells"),
        ("1.23E+11,photos/g.png", "as text"),
        ("#N/A,photos/g.png", "as text"),
    ],
)
def test_a_bad_row_is_skipped_under_the_number_that_the_spreadsheet_shows(read, row, why):
    found = read(CLEAN.replace("007", '"0\n07"') + f"\n{row}\n")
    [skipped] = found.skipped
    assert (len(found.samples), skipped.label) == (2, "hr/people.csv, row 5")
    assert why in skipped.why


@pytest.mark.parametrize(
    ("text", "options", "advice"),
    [
        (CLEAN, {"encoding": "cp1252"}, "CSV UTF-8"),
        (CLEAN, {"encoding": "utf-16"}, "CSV UTF-8"),
        (CLEAN, {"file": "people.xlsx"}, "CSV UTF-8"),
        (CLEAN, {"name": ["who"]}, "'who' and 'photo'. It has 'name', 'photo', 'id'"),
        (CLEAN + "Zoë,photos/g.png,008", {}, "row 4 .* two people"),
        (CLEAN + '"Ada,photos/g.png\nAlan,photos/g.png', {}, "row 4 has a quote"),
        ("", {}, "no row with the headings"),
        ("name,photo\n", {}, "only headings"),
        ("name,subject,photo\n", {}, "'name' or 'subject'.*--name-column"),
        ("name,first name,photo\n", {}, "'name' or 'first name'"),
        ("name,file,photo\n", {}, "'file' or 'photo'.*--photo-column"),
        ("name,photo,team,team\n", {}, "two columns called 'team'"),
    ],
)
def test_an_unclear_file_is_refused_with_what_to_do(read, text, options, advice):
    with pytest.raises(InvalidInputError, match=advice):
        read(text, **options)
