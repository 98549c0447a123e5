import csv

import pytest
from playwright.sync_api import expect

from tests.office import STRANGERS, photo, record_a_day


@pytest.fixture
def day(staff):
    record_a_day(staff)


def exported(user):
    with user.download("Export").open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def test_sightings_are_off_until_an_admin_keeps_them_and_erased_when_turned_off(user, staff):
    user.follow("Review")
    user.follow("Turn sightings on")
    user.field("Keep them").select_option("For 7 days")
    user.press("Save")
    user.sees("It holds 0 sightings")
    assert staff.info().sighting_days == 7
    staff.identify(photo("Ada"))
    assert len(list(staff.sightings())) == 1
    user.field("Keep them").select_option("Not at all")
    user.press("Save")
    user.confirm("Erase those sightings")
    assert (staff.info().sighting_days, staff.info().sightings) == (0, 0)


def test_sightings_are_shown_and_exported_by_day_and_by_person(user, staff, day):
    formula = '=HYPERLINK("x"), Grâce'
    staff.rename_subject("Grace", formula)
    user.follow("Review")
    names = user.page.locator(".tile strong")
    expect(names).to_have_text(["Ada", formula])
    assert [(row["name"], row["sightings"]) for row in exported(user)] == [
        ("Ada", "2"),
        (f"'{formula}", "1"),
    ]
    user.field("Show").select_option("Unknown faces only")
    expect(names).to_have_text(["Unknown"] * 9)
    user.press("The day before")
    user.sees("No sightings on this day")
    user.page.reload()
    user.sees("No sightings on this day")
    user.press("The day after")
    user.field("Show").select_option("Who came")

    user.follow("Ada")
    user.sees("Every sighting of Ada")
    assert [(row["name"], row["source"]) for row in exported(user)] == [("Ada", "Front door")] * 2
    names.first.click()
    user.confirm("Erase this sighting")
    assert len(list(staff.sightings(subject="Ada"))) == 1


def test_a_sighting_is_given_to_someone_else_or_made_unknown(user, staff, day):
    user.open("review?person=Ada")
    names = user.page.locator(".tile strong")
    names.first.click()
    user.press("Not this person")
    user.field("Who is it?").fill("Alan")
    user.check_page()
    user.confirm("Correct it")
    expect(names).to_have_count(1)
    assert len(list(staff.sightings("Alan"))) == 1

    user.open("review?list=all")
    names.get_by_text("Grace").click()
    user.press("Not this person")
    user.front.get_by_label("Nobody who is enrolled").check()
    user.confirm("Correct it")
    expect(names).to_have_text(["Unknown"] * 10 + ["Alan", "Ada"])
    names.nth(9).click()
    user.press("Say who it is")
    user.field("Who is it?").fill("Grace")
    user.confirm("Correct it")
    expect(names.nth(9)).to_have_text("Grace")
    assert staff.info().samples == 24


def test_several_sightings_are_corrected_at_once(user, staff, day):
    names = user.page.locator(".tile strong")

    def tick(*places):
        for place in places:
            user.in_dialog().get_by_label("The face of").nth(place).check()

    user.open("review?list=unknown")
    user.press("Correct several")
    user.field("Who is it?").fill("Alan")
    user.press("Correct them")
    user.sees("No face is ticked")
    tick(0, 1)
    user.check_page()
    user.confirm("Correct them")
    expect(names).to_have_count(7)
    assert len(list(staff.sightings("Alan"))) == 2

    user.open("review?person=Ada")
    user.press("Correct several")
    tick(0, 1)
    user.field("Nobody who is enrolled").check()
    user.confirm("Correct them")
    user.sees("There is no sighting of this person")
    assert (staff.info().sightings, staff.info().samples) == (12, 24)


def test_the_faces_to_correct_are_fetched_only_as_far_as_they_are_scrolled(user, staff):
    staff.keep_sightings(days=7)
    list(staff.identify_many([photo("Ada")] * 60))
    user.open("review?person=Ada")
    user.press("Correct several")
    faces = user.in_dialog().get_by_label("The face of")
    faces.first.check()
    user.wait()
    expect(faces).to_have_count(48)
    user.in_dialog().locator(".scroller").evaluate("box => box.scrollTo(0, box.scrollHeight)")
    expect(faces).to_have_count(60)


def test_a_group_is_pruned_and_named_and_others_are_dismissed_together(user, staff, day):
    user.open("review/unknown")
    groups = user.page.locator(".group")
    expect(groups.locator("strong")).to_have_text(["Seen 4 times", "Seen 3 times", "Seen 2 times"])
    user.press("See all 4")
    user.in_dialog().get_by_role("checkbox").last.check()
    user.check_page()
    user.confirm("Take them out")
    groups.first.get_by_label("Who is it?").fill("Zoë")
    user.page.keyboard.press("Enter")
    user.sees("and named 3 sightings")
    expect(groups.first.get_by_label("Who is it?")).to_be_focused()
    assert staff.identify(photo(STRANGERS[0], view=9)).subject == "Zoë"

    user.field("Select all").check()
    user.sees("2 of 2 groups selected")
    user.press("Dismiss the selected groups")
    user.confirm("Dismiss")
    user.page.reload()
    user.sees("No unknown faces to name")
    assert staff.info().subjects == 9


def test_several_groups_are_named_as_one_person(user, staff, day):
    user.open("review/unknown")
    for size in (3, 2):
        user.page.get_by_label(f"Seen {size} times").check()
    user.press("Name as one person")
    user.field("Who is it?").fill("Zoë")
    user.confirm("Name them")
    assert len(list(staff.sightings(subject="Zoë"))) == 5
    expect(user.page.locator(".group")).to_have_count(1)


def test_each_suspect_of_the_audit_has_its_remedy(user, staff):
    staff.enroll("Ada", photo("Grace"))
    staff.enroll("A. Turing", [photo("Alan", view=view) for view in (4, 5, 6)])
    user.open("review/mistakes")
    user.sees("filed under Ada, but looks like Grace")
    user.check_page()
    user.press("Move it to Grace")
    user.confirm("Move the photo")
    user.press("Merge as Alan")
    user.confirm("Merge")
    user.sees("No mistakes found")
    assert [staff.subject(name).samples for name in ("Ada", "Grace", "Alan")] == [3, 4, 6]
