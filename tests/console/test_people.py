from urllib.parse import parse_qs, urlsplit

import pytest
from playwright.sync_api import expect

from facespace_server.imaging.drawn import draw_photo
from tests.office import STRANGERS, jpeg, photo, upload
from tests.people import NAMES, blurred, enroll_vectors

AWKWARD_NAMES = ["<img src=x onerror=alert(1)>", "a/b?c=d&e#f %20+", "..", "سلمى `x`", "Z" * 256]


def names_shown(user):
    return user.page.locator(".tile strong")


def tile(user, file_name):
    return user.page.locator("li.tile").filter(has_text=file_name)


@pytest.mark.long
def test_a_first_visit_leads_from_an_empty_server_to_being_recognised(new_tab, client):
    user = new_tab().sign_in(client)
    user.sees("The face networks are missing")
    user.press("Use the webcam")
    for taken in range(1, 4):
        user.press("Take a photo")
        user.sees(f"Use {taken} photo")
    user.check_page()
    user.press("Use 3 photos")
    expect(user.field("Name")).to_be_focused()
    user.page.keyboard.type("Ada\n")
    user.follow("Try it")
    user.press("Start the webcam")
    expect(user.page.locator(".mark")).to_have_text("Ada")
    [gallery] = client.galleries()
    assert (gallery.name, gallery.framing, gallery.subjects) == ("default", "photo", 1)


def test_a_dropped_folder_is_enrolled_with_each_problem_beside_its_face(user, staff, tmp_path):
    files = {
        "Zoë/1.JPG": photo(30, view=0),
        "Zoë/no extension": photo(30, view=1),
        "Zoë/wrong.jpg": photo("Grace"),
        "Zoë/party.jpg": photo(31, 30),
        "Zoë/.DS_Store": b"litter",
        "Max/1.jpg": photo(32),
        "Max/soft.jpg": jpeg(blurred(draw_photo([32], 1))),
        "Max/empty.jpg": b"",
        "Max/broken.jpg": b"not a photo",
        "Max/notes.txt": b"litter",
    }
    for name, content in files.items():
        (tmp_path / "new" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "new" / name).write_bytes(content)
    user.drop(user.page.locator(".tiles"), tmp_path / "new")
    user.sees("8 photos of 2 people")
    user.press("Enrol 8 photos")
    user.sees("Enrolled 4 photos")
    user.sees("quality", tile(user, "no extension"))
    user.sees("Looks like Grace", tile(user, "wrong.jpg"))
    user.sees("blurred", tile(user, "soft.jpg"))
    user.sees("is empty", tile(user, "empty.jpg"))
    user.sees("Not enrolled", tile(user, "broken.jpg"))
    user.check_page()

    user.press("Not this person", tile(user, "wrong.jpg"))
    expect(user.in_dialog().get_by_label("Who is it?")).to_have_value("Grace")
    user.confirm("Move the photo")
    user.press("Pick the face", tile(user, "party.jpg"))
    user.check_page()
    user.confirm("Face 2")
    user.press("Enrol 1 photo")
    user.sees("Enrolled 4 photos")
    assert [staff.subject(name).samples for name in ("Zoë", "Max", "Grace")] == [3, 1, 4]
    assert staff.identify(photo(30)).subject == "Zoë"
    assert staff.identify(photo(31)).subject is None


def test_badge_photos_are_named_after_their_files(user, staff):
    user.press("Enrol people")
    names = ["Zoë_Quinn.jpg", "Zoë Quinn (2).jpg", "staff_12.jpg"]
    photos = [photo(30, view=0), photo(30, view=1), photo(31)]
    user.choose("Choose photos", list(map(upload, names, photos, strict=True)))
    user.press("Enrol 3 photos")
    user.sees("Give everyone a name first")
    user.press("Different people? Use the file names")
    user.press("Enrol 3 photos")
    user.press("Done")
    expect(names_shown(user)).to_have_count(10)
    assert [staff.subject(name).samples for name in ("Zoë Quinn", "staff 12")] == [2, 1]


def test_a_person_is_renamed_corrected_merged_and_erased(user, staff):
    user.expects_refusals = True
    user.follow("Ada")
    user.press("Edit")
    user.field("Name").fill("Grace")
    user.press("Save")
    user.sees("already enrolled", user.in_dialog())
    user.field("Name").fill("Ada Lovelace")
    user.press("Add a detail")
    user.page.keyboard.type("Team")
    user.field("Value").fill("Engines")
    user.check_page()
    user.confirm("Save")
    user.sees("Engines")
    assert staff.subject("Ada Lovelace").metadata == {"Team": "Engines"}

    user.press("Not this person", user.page.locator("li.tile").first)
    user.in_dialog().get_by_label("Who is it?").fill("Augusta")
    user.confirm("Move the photo")
    user.press("Erase Photo 2")
    user.confirm("Erase the photo")
    expect(user.page.locator("li.tile")).to_have_count(1)
    user.press("Merge")
    user.field("Is the same person as").fill("Augusta")
    user.sees("Already enrolled, with 1 photo")
    user.confirm("Merge")
    expect(user.page.locator("h1")).to_have_text("Augusta")
    assert [sample.id for sample in staff.samples("Augusta")] == [1, 3]

    user.press("Erase")
    user.sees("their details and 2 photos", user.in_dialog())
    user.sees("It does not reach backups", user.in_dialog())
    user.page.keyboard.press("Enter")  # The safe answer has the focus.
    assert staff.subject("Augusta")
    user.press("Erase")
    user.confirm("Erase this person")
    expect(names_shown(user)).to_have_text(sorted(NAMES[1:]))


@pytest.mark.long
def test_awkward_names_stay_text_and_reach_the_right_person(new_tab, client, staff):
    for old, new in zip(NAMES, AWKWARD_NAMES, strict=False):
        staff.rename_subject(old, new)
        staff.set_metadata(new, {new: new})
    user = new_tab(size=(360, 700)).sign_in(client)
    user.check_page()
    for name in AWKWARD_NAMES:
        names_shown(user).get_by_text(name, exact=True).click()
        expect(user.page.locator("h1, dt, dd")).to_have_text([name] * 3)
        assert user.page.evaluate("document.documentElement.scrollWidth") <= 360
        user.press("Erase")
        user.confirm("Erase this person")
    assert [subject.name for subject in staff.subjects()] == NAMES[len(AWKWARD_NAMES) :]


def test_a_search_survives_a_reload_and_the_back_button(user):
    user.field("Search by name").fill("AL")
    expect(names_shown(user)).to_have_text(["Alan", "Donald"])
    user.page.reload()
    user.follow("Donald")
    user.sees("Not this person")
    user.page.go_back()
    expect(names_shown(user)).to_have_text(["Alan", "Donald"])
    user.field("Search by name").fill("nobody")
    user.sees("Nobody by that name")


def test_a_large_gallery_is_fetched_only_as_far_as_it_is_scrolled(new_tab, client):
    enroll_vectors(client, range(1500), views=1)
    user = new_tab().sign_in(client)
    expect(names_shown(user)).to_have_count(60)
    user.expects_refusals = True
    busy = {"status": 503, "json": {"message": "The server is overloaded."}}
    user.page.route("**/subjects?*", lambda route: route.fulfill(**busy), times=1)
    user.page.keyboard.press("End")
    user.sees("overloaded")
    user.press("Show more")
    expect(names_shown(user).nth(119)).to_have_text("p119")
    assert len([url for url in user.requests if "/subjects?" in url]) < 6
    user.follow("p100 ")
    user.sees("Not this person")
    user.page.go_back()
    expect(user.page.get_by_role("link", name="p100 ")).to_be_in_viewport()
    user.field("Search by name").fill("p1499")
    expect(names_shown(user)).to_have_text(["p1499"])


def back_to_a_slow_list(user, client):
    """Goes back from someone far down the list. Gives the list's request, still unanswered."""
    enroll_vectors(client, range(60), views=1)
    user.sign_in(client).follow("p59 ")
    user.sees("Not this person")
    held = []
    user.page.route("**/subjects?*", lambda route: held.append(route), times=1)
    user.page.go_back()
    user.sees("Loading")
    user.page.wait_for_timeout(2500)
    return held.pop()


def test_the_back_button_returns_to_its_place_however_late_the_list_comes(new_tab, client):
    user = new_tab()
    back_to_a_slow_list(user, client).continue_()
    expect(user.page.get_by_role("link", name="p59 ")).to_be_in_viewport()


def test_a_late_list_does_not_scroll_away_from_someone_who_has_moved_on(new_tab, client):
    user = new_tab()
    request = back_to_a_slow_list(user, client)
    user.field("Search by name").click()
    request.continue_()
    expect(names_shown(user)).to_have_count(60)
    expect(user.field("Search by name")).to_be_in_viewport()


def test_the_keyboard_alone_finds_and_renames_someone(user, staff):
    keys = user.page.keyboard

    def tab_to(name):
        focused = "document.activeElement.ariaLabel ?? document.activeElement.textContent"
        for _ in range(30):
            keys.press("Tab")
            if user.page.evaluate(focused).startswith(name):
                return
        pytest.fail(f"Tab never reached {name}")

    tab_to("Skip to the content")
    keys.press("Enter")
    tab_to("Grace")
    keys.press("Enter")
    expect(user.page.get_by_role("heading", name="Grace")).to_be_focused()
    tab_to("Edit")
    keys.press("Enter")
    keys.press("Escape")
    expect(user.page.get_by_role("button", name="Edit")).to_be_focused()
    keys.press("Space")
    keys.press("End")
    keys.type(" Hopper\n")
    expect(user.page.get_by_role("heading", name="Grace Hopper")).to_be_focused()
    assert staff.subject("Grace Hopper")


def test_a_warning_shows_the_photo_that_matched_even_if_that_has_the_wrong_name(user, staff):
    [misfiled] = staff.enroll("Grace", photo(STRANGERS[0])).samples
    user.press("Enrol people")
    user.choose("Choose photos", [upload("new.jpg", photo(STRANGERS[0], view=6))])
    user.field("Name").fill("Zoë")
    user.press("Enrol 1 photo")
    user.sees("Looks like Grace")
    user.wait()
    *_, last = (url for url in user.requests if "/thumbnails?" in url)
    assert set(parse_qs(urlsplit(last).query)["sample_ids"]) == {str(misfiled.sample_id)}
