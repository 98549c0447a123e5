import base64
import io
import os
import threading
from urllib.parse import quote

import numpy as np
import pytest
from PIL import Image

from facespace import InvalidInputError, Picture, TooLargeError, limits
from facespace_server.imaging.drawn import draw_photo
from tests.people import face, faces


def test_every_form_of_an_image_is_the_same_sample(client, tmp_path):
    pixels, path = face("Ada"), tmp_path / "ada.png"
    Image.fromarray(pixels).save(path)
    data = path.read_bytes()
    with path.open("rb") as file, Image.open(path) as opened:
        forms = [path, str(path), data, bytearray(data), memoryview(data), io.BytesIO(data), file]
        forms += [opened, Image.fromarray(pixels), pixels, pixels.tolist(), Picture(data)]
        done = client.gallery().enroll("Ada", forms, framing="cropped")
    assert [sample.duplicate for sample in done.samples] == [False] + [True] * (len(forms) - 1)
    assert [sample.label for sample in client.gallery().samples()] == [str(path)]


def test_a_data_url_is_the_file_that_it_holds(client):
    Image.fromarray(face("Ada")).save(file := io.BytesIO(), "PNG")
    data, staff = file.getvalue(), client.gallery()
    urls = [
        "data:image/png;base64," + base64.b64encode(data).decode(),
        "DATA:;charset=utf-8;BASE64," + base64.encodebytes(data).decode(),
        "data:image/png;base64," + base64.urlsafe_b64encode(data).decode().rstrip("="),
        "data:image/png," + quote(data),
    ]
    done = staff.enroll("Ada", [*urls, Picture(urls[0]), data], framing="cropped")
    assert [sample.duplicate for sample in done.samples] == [False] + [True] * 5
    assert [sample.label for sample in staff.samples()] == [""]
    assert staff.identify(urls[0]).candidates[0].subject == "Ada"
    assert [(item.label, item.error) for item in staff.identify_many(urls)] == [("", None)] * 4


@pytest.mark.parametrize("start", ["", "/9j/", "data:image/png;base64,?", "data:image/png;base64"])
def test_an_error_does_not_repeat_a_huge_string(client, start):
    with pytest.raises(InvalidInputError, match="data URL") as refusal:
        client.gallery().identify(start + "QUJD" * 50_000)
    assert len(str(refusal.value)) < 200


def colour_face():
    grey = face("Ada").astype(float)
    return Image.fromarray(np.dstack([grey, 0.8 * grey, 0.6 * grey]).astype(np.uint8))


def in_mode(mode):
    grey = face("Ada")
    match mode:
        case "I;16" | "I;16B":
            order = ">" if mode.endswith("B") else "<"
            return Image.fromarray((grey.astype(np.uint16) * 257).astype(f"{order}u2"))
        case "F":
            return Image.fromarray(grey.astype(np.float32) / 255)
        case "RGBA" | "LA":
            image = colour_face().convert(mode)
            image.putalpha(Image.linear_gradient("L").resize(image.size).point(lambda v: v + 128))
            return image
        case "P+transparency":
            image = colour_face().quantize(64)
            image.info["transparency"] = 3
            return image
    return colour_face().convert(mode)


@pytest.mark.parametrize(
    ("mode", "kind"),
    [(mode, "PNG") for mode in ("1", "L", "LA", "P", "P+transparency", "RGB", "RGBA", "I;16")]
    + [(mode, "TIFF") for mode in ("CMYK", "I", "F", "I;16B")]
    + [("CMYK", "JPEG"), ("P", "GIF"), ("RGBA", "WEBP")],
)
def test_a_pil_image_agrees_with_its_file(client, mode, kind):
    file = io.BytesIO()
    in_mode(mode).save(file, kind)
    gallery = client.create_gallery("modes", framing="cropped")
    done = gallery.enroll("Ada", [file.getvalue(), Image.open(file)])
    assert done.samples[1].duplicate


@pytest.mark.parametrize("mode", ["HSV", "YCbCr", "RGBX", "RGBa", "PA"])
def test_a_mode_that_no_file_has_is_still_the_face(client, mode):
    gallery = client.create_gallery("modes", framing="cropped")
    image = colour_face().convert({"RGBa": "RGBA", "PA": "P"}.get(mode, "RGB")).convert(mode)
    stored = gallery.sample(gallery.enroll("Ada", image).samples[0].sample_id).pixels
    assert np.abs(stored - np.asarray(image.convert("RGB"), float)).max() <= 1


@pytest.mark.parametrize("kind", ["PNG", "TIFF"])
def test_a_pil_image_is_turned_upright_and_left_as_it_was(client, kind):
    file, exif = io.BytesIO(), Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(np.rot90(face("Ada"))).save(file, kind, exif=exif)
    image = Image.open(file)
    done = client.gallery().enroll("Ada", [face("Ada"), image, image], framing="cropped")
    assert [sample.duplicate for sample in done.samples] == [False, True, True]


def test_one_image_or_several_are_told_apart(client):
    faces_, rows = client.create_gallery("faces", framing="cropped"), client.gallery("rows")
    assert len(faces_.enroll("Ada", face("Ada")).samples) == 1
    assert len(faces_.enroll("Ada", iter(faces("Ada", 3))).samples) == 3
    assert len(rows.enroll("a", [1.0, 2.0, 3.0]).samples) == 1
    assert len(rows.enroll("b", [[4.0, 5, 7], [4.0, 5, 8]]).samples) == 2
    assert rows.info().shape == (3,)
    assert len(list(rows.identify_many(np.ones((5, 3))))) == 5


def test_a_box_picks_the_face(client):
    staff, group = client.gallery(), draw_photo([0, 1], 5)
    for person, name in enumerate(["Ada", "Grace"]):
        staff.enroll(name, [draw_photo([person], view) for view in range(3)])
    boxes = {result.candidates[0].subject: result.box for result in staff.identify_faces(group)}
    assert set(boxes) == {"Ada", "Grace"}
    for name, box in boxes.items():
        assert staff.identify(group, box=box).candidates[0].subject == name
        assert staff.identify(Picture(group, np.array(box, float))).candidates[0].subject == name


def test_a_pipe_is_read_to_its_end(client, tmp_path):
    file, pipe = io.BytesIO(), tmp_path / "pipe"
    Image.fromarray(face("Ada")).save(file, "PNG")
    os.mkfifo(pipe)
    threading.Thread(target=pipe.write_bytes, args=[file.getvalue()], daemon=True).start()
    done = client.gallery().enroll("Ada", [pipe, face("Ada")], framing="cropped")
    assert done.samples[1].duplicate


def test_a_file_name_need_not_be_unicode(client, tmp_path):
    path = tmp_path / os.fsdecode(b"caf\xe9.png")
    Image.fromarray(face("Ada")).save(path)
    client.gallery().enroll("Ada", path, framing="cropped")
    assert next(client.gallery().samples()).label.endswith("caf?.png")


def test_what_cannot_be_read_is_invalid_input(client, tmp_path):
    Image.fromarray(draw_photo([0], 0)).save(whole := io.BytesIO(), "JPEG")
    (closed := io.BytesIO(b"x")).close()
    for image, why in [
        (tmp_path / "absent.jpg", r"absent\.jpg cannot be read: No such file"),
        (tmp_path, "Is a directory"),
        ("a\0b", "null"),
        (None, "None is not an image"),
        (7, "7 is not an image"),
        ({"a": 1}, "not an image"),
        (["a.jpg", "b.jpg"], "one image"),
        (io.StringIO("x"), '"rb"'),
        (whole, r"seek\(0\)"),
        (closed, "closed file"),
        (Image.open(io.BytesIO(whole.getvalue()[:2000])), "truncated"),
        (Picture(b"x", box=(1, 2, 3)), "four numbers"),
        (Picture(b"x", box=(1, 2, 3, 2**40)), "height cannot be"),
    ]:
        with pytest.raises(InvalidInputError, match=why):
            client.gallery().identify(image)


def test_sizes_are_checked_before_anything_is_sent(client, tmp_path):
    client.close()
    huge = tmp_path / "huge.jpg"
    with huge.open("wb") as file:
        file.truncate(limits.IMAGE_BYTES + 1)
    for images, why in [
        (huge, "67,108,865 bytes; the limit is 67,108,864"),
        (np.broadcast_to(0.0, (10**5, 10**5)), "80,000,000,000 bytes"),
        ([b"x"] * 1001, "the limit is 1,000"),
        ([bytes(50 << 20)] * 3, "several calls"),
    ]:
        with pytest.raises(TooLargeError, match=why):
            client.gallery().enroll("Ada", images)
