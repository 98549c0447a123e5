import subprocess

from playwright.sync_api import expect

from tests import skips
from tests.office import photo


def test_a_new_key_comes_with_a_curl_line_that_works_until_it_is_revoked(user, client, tmp_path):
    skips.need_program("curl", "apt install curl")
    (tmp_path / "photo.jpg").write_bytes(photo("Ada"))
    user.open("settings/keys")
    user.press("New key")
    user.field("What it is for").fill("Kiosk")
    user.field("In").select_option("staff")
    user.check_page()
    user.press("Make the key")
    user.sees("It cannot be shown again")
    secret, command = user.front.locator("pre").all_text_contents()
    user.check_page()
    user.confirm("Done")

    def run():
        shell = ["bash", "-c", command]
        options = {"cwd": tmp_path, "capture_output": True, "text": True}
        return subprocess.run(shell, input=f"{secret}\n", **options).stdout

    assert secret not in command + user.page.content()
    assert '"subject": "Ada"' in run()
    assert (client.keys()[-1].scopes, client.keys()[-1].galleries) == (("identify",), ("staff",))
    user.press("Revoke Kiosk")
    user.confirm("Revoke the key")
    assert "BAD_KEY" in run()


def test_a_gallery_is_made_and_another_is_backed_up_erased_and_restored(user, client, staff):
    user.follow("Settings")
    user.press("New gallery")
    user.field("Name").fill("Zürich / 2")
    user.confirm("Make the gallery")
    user.sees("Enrol your first person")
    user.field("Gallery").select_option("staff")
    user.sees("8 people")

    user.open("settings/backup?gallery=staff")
    backup = user.download("Only staff")
    user.follow("Galleries")
    user.press("Erase staff")
    user.sees("8 people, with their details and 24 photos")
    user.press("Erase the gallery")
    user.sees("That is not its name")
    user.field("Type its name to confirm").fill("staff")
    user.confirm("Erase the gallery")
    expect(user.field("Gallery")).to_have_value("Zürich / 2")
    assert [gallery.name for gallery in client.galleries()] == ["Zürich / 2"]

    user.follow("Backup")
    assert b"Z\xc3\xbcrich" in user.download("Back up everything").read_bytes()
    user.press("Restore a backup")
    user.field("The backup's file").set_input_files(backup)
    user.confirm("Restore")
    assert staff.identify(photo("Ada")).subject == "Ada"


def test_the_api_page_describes_a_route_from_the_protos(user):
    user.follow("API")
    user.page.get_by_text("/v1/galleries/{gallery}/identify", exact=True).click()
    user.sees("How many subjects to return")
    user.sees("The largest distance that could match")
