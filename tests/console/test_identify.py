import io

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect

from facespace_server.imaging.drawn import draw_photo
from tests.office import jpeg, photo, upload
from tests.people import blurred
from tests.servers import until

TRACKS = """() => {
    window.stream = document.querySelector("video")?.srcObject ?? window.stream;
    return stream.getTracks().map((track) => track.readyState);
}"""


def saved(pixels, kind, **options):
    file = io.BytesIO()
    Image.fromarray(pixels).save(file, kind, **options)
    return file.getvalue()


def test_each_face_gets_a_box_and_a_name_or_the_reason_for_none(user, staff):
    soft = blurred(draw_photo([1], 7, (640, 480)))
    user.open("identify")
    user.choose(
        "Choose a photo", upload("three.jpg", jpeg(np.hstack([draw_photo([0, 20], 7), soft])))
    )
    expect(user.page.locator(".answer h2")).to_have_text(["Ada", "Unknown", "Unknown"])
    expect(user.page.locator(".mark")).to_have_count(3)
    user.sees("too poor to be sure: blurred")
    user.sees("Nobody who is enrolled looks enough like")
    user.page.get_by_text("Look closer").first.click()
    expect(user.page.locator(".candidates li")).to_have_count(3)
    user.check_page()

    user.press("How the model sees it")
    captions = user.in_dialog().locator("figcaption")
    expect(captions.last).to_have_text("The photo")
    ranks = [int(text.split()[1]) for text in captions.all_text_contents()[:-1]]
    assert ranks == sorted(ranks)
    assert ranks[0] == 1 < ranks[-1]
    user.check_page()
    user.confirm("Close")

    user.press("Enrol this face")
    user.field("Name").fill("Zoë")
    user.press("Enrol 1 photo")
    user.sees("Enrolled 1 photo")
    user.page.go_back()
    expect(user.page.locator(".answer.good h2")).to_have_count(2)
    assert staff.identify(photo(20)).subject == "Zoë"


def test_a_box_lies_on_its_face_however_the_photo_was_saved(user):
    pixels, turned = draw_photo([0, 20], 7), Image.Exif()
    turned[0x0112] = 6
    user.open("identify")
    user.choose(
        "Choose a photo", upload("turned.jpg", saved(np.rot90(pixels), "JPEG", exif=turned))
    )
    frame, ada = (user.page.locator(each).bounding_box() for each in (".frame", ".mark.good"))
    assert frame["width"] / frame["height"] == pytest.approx(4 / 3, abs=0.01)
    assert (ada["x"] + ada["width"] / 2 - frame["x"]) / frame["width"] == pytest.approx(
        0.25, abs=0.04
    )

    user.choose("Choose another photo", upload("scan.tiff", saved(pixels, "TIFF")))
    user.sees("This browser cannot show")
    expect(user.page.locator(".answer h2")).to_have_text(["Ada", "Unknown"])
    user.choose("Choose another photo", upload("wall.png", saved(pixels[:40], "PNG")))
    user.sees("No face was found")
    user.expects_refusals = True
    user.choose("Choose another photo", upload("notes.jpg", b"not a photo"))
    user.sees("notes.jpg", user.page.locator(".failed"))


def test_two_photos_are_compared(user):
    user.open("identify/compare")
    user.choose("Choose the first photo", upload("a.jpg", photo("Ada", view=1)))
    user.choose("Choose the second photo", upload("b.jpg", photo("Ada", view=2)))
    expect(user.page.locator(".verdict h2")).to_have_text("The same person")
    user.check_page()
    user.choose("Change the second photo", upload("c.jpg", jpeg(blurred(draw_photo([0], 2)))))
    expect(user.page.locator(".verdict h2")).to_have_text("These cannot be compared")
    user.sees("Blurred")


def test_the_webcam_names_a_visit_and_is_off_when_the_screen_is_left(user, staff):
    staff.keep_sightings(days=1)
    user.open("identify/webcam")
    user.press("Start the webcam")
    expect(user.page.locator(".mark")).to_have_text("Ada")
    user.check_page()
    expect(user.page.locator(".answer.good h2").first).to_have_text("Ada")
    assert user.page.evaluate(TRACKS) == ["live"]
    user.follow("People")
    user.sees("8 people")
    assert user.page.evaluate(TRACKS) == ["ended"]
    visits = until(lambda: list(staff.sightings()))  # A stalled machine may split the visit.
    assert ("Ada", "Console") in {(visit.subject, visit.label) for visit in visits}


def test_a_blocked_webcam_is_explained(user):
    user.open("identify/webcam")
    user.page.evaluate("""() => {
        const refusal = new DOMException("", "NotAllowedError");
        navigator.mediaDevices.getUserMedia = () => Promise.reject(refusal);
    }""")
    user.press("Start the webcam")
    user.sees("The browser has blocked the camera")
