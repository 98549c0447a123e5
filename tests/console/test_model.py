import pytest
from playwright.sync_api import expect


def test_a_method_is_trained_compared_and_rolled_back(user, staff):
    user.expects_refusals = True
    user.follow("Model")
    recognised = staff.model().report.recognition.value
    user.sees(f"{int(100 * recognised)} in 100 photos of enrolled people got the right name")
    expect(user.page.get_by_alt_text("the eigenfaces")).to_be_visible()

    user.press("Train")
    user.field("Method").select_option("BDPCA")
    user.field("Strangers given a name").select_option("At most 1 in 1,000")
    user.field("Rank").fill("18")
    user.press("Start training")
    user.sees("takes a rank of 2 numbers", user.in_dialog())
    user.field("Rank").fill("18x4")
    user.front.get_by_text("More options").click()
    user.field("Features to keep").fill("30")
    user.check_page()
    user.confirm("Start training")
    user.sees("Version 2 was trained on 8 people")
    recipe = staff.model().recipe
    assert (recipe.method, recipe.rank, recipe.keep) == ("bdpca", (18, 4), 30)
    assert recipe.false_match_rate == 0.001

    expect(user.page.locator("tbody tr")).to_contain_text(["BDPCA", "Automatic"])
    user.press("Use version 1")
    user.confirm("Use this version")
    user.sees("brought back by hand")
    assert staff.model().version == 1


def test_a_training_shows_its_progress_after_a_reload_and_can_be_cancelled(user, staff, pause):
    pause.after("fit")
    user.follow("Model")
    user.press("Train")
    user.press("Start training")
    with pause:
        user.sees("Training…")
        user.page.reload()
        expect(user.page.get_by_role("progressbar")).to_be_visible()
        user.press("Cancel")
        expect(user.page.get_by_role("progressbar")).to_have_count(0)
    assert (staff.runs()[0].state, staff.model().version) == ("cancelled", 1)


@pytest.mark.long
def test_the_report_is_shown_with_its_style_and_can_be_saved(user):
    user.follow("Model")
    user.follow("Read the report")
    report = user.page.frame_locator("iframe")
    expect(report.locator("h1")).to_have_text("staff, model 1")
    expect(report.locator(".kicker")).to_have_css("text-transform", "uppercase")
    user.check_page()
    user.page.emulate_media(color_scheme="dark")
    expect(report.locator("html")).to_have_css("color-scheme", "dark")
    assert "staff, model 1" in user.download("Save a copy").read_text()
