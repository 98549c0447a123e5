import json
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from facespace_server.cli import main
from facespace_server.imaging.drawn import draw_face, draw_photo
from facespace_subspace import psnr


@pytest.fixture(autouse=True)
def photo(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    pixels = draw_photo([1, 2], 0, size=(320, 240))
    Image.fromarray(pixels).save("photo.png")
    return pixels


@pytest.fixture
def compress(monkeypatch, capsys):
    def run(*arguments, code=0):
        monkeypatch.setattr("sys.argv", ["facespace", "compress", *arguments])
        with pytest.raises(SystemExit) as ended:
            main()
        printed = capsys.readouterr()
        assert ended.value.code == code, printed.err
        return printed

    return run


@pytest.fixture
def report(compress):
    return lambda *arguments: json.loads(compress(*arguments, "--json").out)


@pytest.fixture
def refusal(compress):
    def run(*arguments):
        before = {path: path.read_bytes() for path in Path().iterdir() if path.is_file()}
        done = compress(*arguments, code=1)
        assert {path: path.read_bytes() for path in Path().iterdir() if path.is_file()} == before
        return done.err

    return run


@pytest.mark.parametrize("name", ["small.png", "small.jpg", "small.webp"])
def test_the_report_describes_the_file_that_was_written(report, photo, name):
    facts = report("photo.png", "--rank", "12", "-o", name)
    values = np.linalg.svd(np.moveaxis(photo, -1, 0), compute_uv=False)
    assert facts == {
        "output": name,
        "rank": 12,
        "bytes": Path(name).stat().st_size,
        "input_bytes": Path("photo.png").stat().st_size,
        "raw_bytes": 320 * 240 * 3,
        "psnr": pytest.approx(psnr(photo, Image.open(name))),
        "singular_share": pytest.approx(values[:, :12].sum() / values.sum(), rel=1e-5),
    }


def test_factors_are_as_small_as_asked_and_restore_the_image(report, photo):
    packed = report("photo.png", "--ratio", "0.2", "-o", "photo.npz")
    assert packed["bytes"] == Path("photo.npz").stat().st_size < 0.2 * photo.size
    with np.load("photo.npz", allow_pickle=False) as arrays:
        assert arrays["left"].shape == (3, 240, packed["rank"])
    restored = Image.open(report("photo.npz")["output"])
    assert psnr(photo, restored) == pytest.approx(packed["psnr"])
    assert packed["psnr"] > report("photo.png", "--ratio", "0.2")["psnr"] - 0.5


def test_a_grey_image_stays_grey_and_full_rank_is_exact(report):
    face = draw_face(0, 0)
    Image.fromarray(face).save("face.pgm")
    facts = report("face.pgm", "--rank", "92")
    assert (facts["psnr"], facts["singular_share"]) == (None, 1)
    assert np.array_equal(Image.open("face-compressed.png"), face)


def test_a_black_image_survives_as_factors(report):
    Image.new("L", (50, 40)).save("black.png")
    report("black.png", "-o", "black.npz")
    assert np.array_equal(Image.open(report("black.npz")["output"]), np.zeros((40, 50)))


def test_people_are_told_the_result_and_when_it_is_no_smaller(compress):
    assert "photo-compressed.png at rank 13" in compress("photo.png").out
    Image.open("photo.png").save("photo.jpg", quality=20)
    assert "no smaller" in compress("photo.jpg", "--rank", "99", "-o", "a.npz").err


def test_the_input_is_never_overwritten(refusal):
    Path("soft.png").symlink_to("photo.png")
    Path("hard.png").hardlink_to("photo.png")
    for name in ("photo.png", "soft.png", "hard.png"):
        assert "would overwrite photo.png" in refusal("photo.png", "-o", name)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--rank", "241"], "at most 240"),
        (["--rank", "0"], "from 1 up"),
        (["--ratio", "10"], "0.1 for a tenth"),
        (["--ratio", "nan"], "Ratio nan"),
        (["--rank", "5", "--ratio", "0.5"], "either a rank or a ratio"),
        (["-o", "photo.txt"], "End it in"),
        (["-o", "absent/photo.png"], "absent/photo.png"),
    ],
)
def test_impossible_options_are_refused(refusal, arguments, message):
    assert message in refusal("photo.png", *arguments)


def test_a_file_that_is_no_image_is_named(refusal):
    Path("notes.png").write_text("not a picture")
    assert "notes.png" in refusal("notes.png")


def test_foreign_and_damaged_factors_are_refused(report, refusal):
    report("photo.png", "-o", "good.npz")
    good = dict(np.load("good.npz"))
    Path("cut.npz").write_bytes(Path("good.npz").read_bytes()[:-100])
    np.savez("foreign.npz", table=np.eye(3))
    np.savez("pickled.npz", **good | {"left": np.array([{}])})
    np.savez("uneven.npz", **good | {"right": good["right"][..., 1:]})
    np.savez("nan.npz", **good | {"weights": good["weights"] * np.nan})
    for name in ("cut.npz", "foreign.npz", "pickled.npz", "uneven.npz", "nan.npz"):
        assert f"{name} is not a factors file" in refusal(name)
    assert "rank is fixed" in refusal("good.npz", "--rank", "2")


def test_small_factors_cannot_ask_for_a_huge_image(refusal):
    side = np.ones((1, 50_000, 1), np.int8)
    np.savez_compressed("huge.npz", left=side, weights=np.ones((1, 1), np.float32), right=side)
    assert "2,500,000,000 pixels" in refusal("huge.npz")
