import csv
import shutil
from pathlib import Path

import numpy as np
import pytest

from facespace_server.imaging.drawn import draw_face, draw_photo
from tests import datasets, gait
from tests.people import face, vector


@pytest.fixture
def evaluate(facespace):
    return lambda *arguments: facespace("evaluate", *arguments, "--json").json


def rows(name):
    with Path(name).open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def recipes(*texts):
    return [word for text in texts for word in ("--recipe", text)]


def save_vectors(name, people, views):
    pairs = [(person, view) for person in people for view in views]
    np.savez(name, x=[vector(*pair) for pair in pairs], labels=[person for person, _ in pairs])


def test_with_no_recipe_the_default_is_compared_with_every_classic_method(facespace, people):
    done = facespace("evaluate", "people")
    assert done.code == 0, done.err
    assert done.out.startswith("12 samples of 4 people (cropped, 112x92)")
    for words in ("auto", "\npca", "2dpca", "bdpca", "mpca", "rank-5", "strangers accepted", "4/4"):
        assert words in done.out


def test_recipes_are_named_by_options_or_in_words(evaluate, people):
    methods = "--method", "auto", "--method", "pca", "--method", "2dpca", "--rank", 3
    others = *recipes("bdpca rank=4x2 class-means"), "--false-match-rate", 0.05, "--no-open-set"
    results = evaluate("people", *methods, *others)["results"]
    assert [result["recipe"] for result in results] == [
        "auto false_match_rate=0.05",
        "pca rank=3 false_match_rate=0.05",
        "2dpca rank=3 false_match_rate=0.05",
        "bdpca rank=4x2 class_means false_match_rate=0.05",
    ]
    assert [result["features"] for result in results[1:]] == [3, 336, 8]
    assert results[0]["strangers_accepted"] is None


def test_a_sweep_marks_its_best_as_optimistic(facespace, people):
    done = facespace("evaluate", "people", "--method", "pca", "--sweep", "1-5:2,6")
    assert [line.split()[0] for line in done.out.splitlines()[-4:]] == ["1", "3", "5", "6"]
    assert done.out.count("best (optimistic)") == 1


def test_the_csv_has_a_row_for_each_probe_and_no_formula(evaluate, people):
    Path("people/Ada").rename("people/=1+1 Zoë")
    evaluate("people", "--method", "auto", "--csv", "probes.csv")
    first, *others = rows("probes.csv")
    assert len(others) == 3
    assert first["subject"] == first["nearest"] == "'=1+1 Zoë"
    assert (first["probe"], first["rank"], first["correct"]) == ("people/=1+1 Zoë/2.png", "1", "1")
    assert Path("probes.csv").stat().st_mode & 0o777 == 0o600


def test_broken_and_repeated_files_are_named(facespace, people):
    Path("people/Ada/3.png").write_bytes(b"torn")
    shutil.copy("people/Alan/0.png", "people/Alan/3.png")
    done = facespace("evaluate", "people", "-k", 2, "--method", "auto", "--csv", "probes.csv")
    assert " 4/5 " in done.out
    assert "people/Ada/3.png" in done.err
    assert "people/Alan/3.png repeats people/Alan/0.png" in done.err
    [refused] = [row for row in rows("probes.csv") if row["refusal"]]
    assert (refused["outcome"], refused["correct"]) == ("no_face", "0")


def test_own_probes_and_strangers_are_searched_for(evaluate, people, save):
    save("later/Ada/9.png", face("Ada"))
    save("later/Tony/9.png", face("Tony"))
    save("street/1.png", draw_face(30, 0))
    sets = "--probes", "later", "--strangers", "street"
    [result] = evaluate("people", *sets, "--method", "auto", "--csv", "probes.csv")["results"]
    assert (result["correct"], result["probes"]) == (1, 1)
    assert result["strangers_accepted"]["trials"] == 2
    assert [row["known"] for row in rows("probes.csv")] == ["1", "0", "0"]


def test_photos_are_evaluated(evaluate, save):
    for person in range(3):
        for view in range(3):
            save(f"photos/{person}/{view}.jpg", draw_photo([person], view), "JPEG")
    found = evaluate("photos", "--method", "auto", "--split", "leave-one-out")
    assert (found["framing"], found["results"][0]["correct"]) == ("photo", 9)
    assert "networks pull" in found["notes"][0]


def test_a_folder_or_an_archive_of_arrays_is_one_sequence(evaluate):
    save_vectors("gallery.npz", range(6), range(3))
    for walk in ("a", "b"):
        Path(f"walks/2/{walk}").mkdir(parents=True)
        for view in range(3):
            np.save(f"walks/2/{walk}/{view}.npy", vector(2, 10 * ord(walk) + view))
    np.savez("walks/2/c.npz", vector(2, 7), vector(2, 8))
    evaluate("gallery.npz", "--probes", "walks", "--sequences", "--method", "pca", "--csv", "p.csv")
    assert [(row["frames"], row["nearest"]) for row in rows("p.csv")] == [
        ("3", "2"),
        ("3", "2"),
        ("2", "2"),
    ]


def test_the_report_has_every_recipe(evaluate):
    save_vectors("gallery.npz", range(6), range(4))
    results = evaluate("gallery.npz", "--repeats", 2, "--report", "page.html")["results"]
    page = Path("page.html").read_text()
    assert list(results[0]["sets"]) == ["1", "2"]
    assert all(f"<code>{result['recipe']}</code>" in page for result in results)


@pytest.mark.parametrize(
    ("arguments", "code", "words"),
    [
        (["--recipe", "pca rank=many"], 2, "many"),
        (["--recipe", "pca lda=no"], 2, "lda=no"),
        (["--recipe", "lbph"], 1, "no method 'lbph'"),
        (["--rank", "3"], 1, "Name a method"),
        (["--method", "pca", "--rank", "50"], 1, "at most 7"),
        (["--method", "auto", "--sweep", "1-3"], 2, "no rank to sweep"),
        (["--method", "pca", "--sweep", "2x2"], 1, "cannot sweep the rank 2x2"),
        (["--sweep", "9-1"], 2, "must name"),
        (["--sweep", "1-999999999"], 2, "must name"),
        (["--split", "first", "--seed", "1"], 2, "belong to"),
        (["--probes", "people", "-k", "1"], 2, "a split already"),
        (["--probes", "people"], 1, "copies of enrolled files"),
        (["--probes", "absent"], 1, "absent"),
        (["-k", "3"], 1, "no sample is left"),
        (["--framing", "tight"], 2, "tight"),
        (["--csv", "absent/probes.csv"], 2, "Cannot write"),
    ],
)
def test_a_mistake_is_explained(facespace, people, arguments, code, words):
    done = facespace("evaluate", "people", *arguments)
    assert (done.code, done.out) == (code, "")
    assert words in " ".join(done.err.replace("│", " ").split())


def test_the_input_is_not_overwritten(facespace):
    save_vectors("gallery.npz", range(2), range(2))
    assert facespace("evaluate", "gallery.npz", "--csv", "gallery.npz").code == 2
    assert len(np.load("gallery.npz")["x"]) == 4


def test_orls_reference_values_are_reproduced(evaluate):
    expected = {
        "pca rank=40": (177, 0.1711, 0.3041),
        "pca rank=199": (180, 0, 0.2179),
        "bdpca rank=10x10 metric=euclidean": (182, 0.2343, 0.2432),
        "bdpca rank=18x4 p=0.125": (191, 0.3260, 0.3345),
    }
    found = evaluate(datasets.folder("orl"), "-k", 5, "--no-open-set", *recipes(*expected))
    for result, (correct, *errors) in zip(found["results"], expected.values(), strict=True):
        assert result["correct"] == pytest.approx(correct, abs=1)
        assert list(result["reconstruction_error"].values()) == pytest.approx(errors, abs=1e-4)


def test_orls_sweep_and_class_means_are_reproduced(evaluate):
    orl = datasets.folder("orl"), "--no-open-set"
    [sweep] = evaluate(*orl, "-k", 5, "--method", "2dpca", "--sweep", "1-10")["sweeps"]
    correct = [point["correct"] for point in sweep["points"]]
    assert correct == pytest.approx([160, 178, 180, 183, 184, 185, 186, 185, 185, 185], abs=1)
    [result] = evaluate(*orl, "-k", 8, *recipes("pca energy=0.9 class_means"))["results"]
    assert (result["features"], result["correct"]) == (17, pytest.approx(70, abs=1))


def test_the_gait_reference_is_reproduced(evaluate):
    sets = {letter: gait.probes(letter) for letter in gait.PROBE_SETS}
    for name, (tensors, labels) in (sets | {"gallery": gait.gallery()}).items():
        np.savez(name, tensors, labels=labels)
    probes = [word for letter in sets for word in ("--probes", f"{letter}.npz")]
    recipe = recipes("mpca energy=0.97 keep=300 metric=mad")
    [result] = evaluate("gallery.npz", *probes, *recipe, "--sequences", "--no-open-set")["results"]
    rates = result["rank1"]["value"], result["rank5"]["value"]
    assert rates == pytest.approx((0.479, 0.686), abs=0.004)
