import os
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from facespace_server.imaging.drawn import draw_photo
from tests import datasets
from tests.people import blurred, face
from tests.servers import FACESPACE, free_port


def test_status_says_what_to_do_next(run, people):
    assert "facespace enroll" in run("status").out
    run("enroll", "people")
    assert "trains a first model" in run("status").out
    run("train")
    assert "4 subjects, 12 samples" in run("status").out
    [standing] = run("status", "--json").json["galleries"]
    assert (standing["model"]["version"], standing["run"]["state"]) == (1, "succeeded")


def test_status_follows_the_networks_as_they_come_and_go(facespace, server, save, monkeypatch):
    networks = datasets.folder("networks")
    monkeypatch.setenv("FACESPACE_DATA", str(server.data))
    facespace("enroll", save("people/Ada/1.png", draw_photo([0], 1)).parents[1])
    facespace("train")
    assert "networks pull" in facespace("status").out
    copies = [Path(shutil.copy(n, f"{server.data}/networks/")) for n in networks.glob("*.onnx")]
    advice = facespace("status").out
    assert ("networks pull" in advice, "Next: `facespace train`" in advice) == (False, True)
    facespace("train")
    for copy in copies:
        copy.unlink()
    assert "lacks a network" not in facespace("status").out
    server.restart()
    assert "lacks a network" in facespace("status").out


def test_models_are_trained_listed_exported_and_rolled_back(run, enrolled):
    assert "pca descriptor=pixels rank=5" in run("train", "--method", "pca", "--rank", 5).out
    started = run("train", "--method", "2dpca", "--rank", 3, "--no-wait", "--json").json
    assert run("runs", "watch", "--json").json["version"] == 2
    assert run("runs", "cancel", started["id"], "--json").json["state"] == "succeeded"
    assert not run("train", "--no-activate", "--json").json["active"]
    back = run("models", "rollback")
    assert back.out.startswith("Model 1 now serves")
    assert "not retrained" in back.err
    assert [m["active"] for m in run("models", "list", "--json").json] == [False, False, True]
    assert "2 (not serving)" in run("models", "show", 2).out
    assert run("models", "basis").code == run("models", "eigenfaces").code == 0
    assert np.load("basis.npz")["basis_0"].shape == (112 * 92, 5)
    assert Image.open("eigenfaces.png").width > 92
    assert Path("basis.npz").stat().st_mode & 0o777 == 0o600
    assert "not retrained" not in run("models", "rollback", 3).err, "the newest is not pinned"


def test_a_report_is_one_page(run, enrolled):
    run("train")
    assert run("models", "report").code == 0
    assert "<html" in Path("report.html").read_text()


def test_a_training_that_cannot_be_done_says_why(run, enrolled):
    assert run("train", "--rank", "many").code == 2
    done = run("train", "--method", "pca", "--rank", 500)
    assert (done.code, done.out, done.err.count("\n")) == (1, "", 1)
    assert "failed" in run("runs", "list").out
    assert run("runs", "watch").code == 1


def test_subjects_and_samples_are_curated(run, enrolled):
    run("subjects", "rename", "Ada", "Zoë")
    run("subjects", "metadata", "Zoë", "desk=7", "team=a")
    run("subjects", "metadata", "Zoë", "desk=", "floor=2")
    run("subjects", "merge", "Grace", "Zoë", "--yes")
    subject = run("subjects", "show", "Zoë", "--json").json
    assert (subject["samples"], subject["metadata"]) == (6, {"team": "a", "floor": "2"})
    sample = run("samples", "list", "Zoë", "--json").json[0]
    assert sample["label"] in run("samples", "show", sample["id"], "-o", "face.png").out
    assert Image.open("face.png").tobytes() == Image.open(sample["label"]).tobytes()
    assert run("samples", "delete", sample["id"], "--yes", "--json").json["samples"] == 1
    assert run("subjects", "delete", "Zoë", "--yes", "--json").json["samples"] == 5
    assert [s["name"] for s in run("subjects", "list", "--json").json] == ["Alan", "Edsger"]


@pytest.mark.parametrize(
    "command", ["galleries", "subjects", "samples", "models", "runs", "keys", "networks"]
)
def test_each_list_is_a_table_or_json_of_the_same_length(run, enrolled, command):
    run("train")
    assert len(run(command, "list").out.splitlines()[1:]) == len(
        run(command, "list", "--json").json
    )


def test_nothing_is_destroyed_without_consent(run, enrolled, client):
    key = client.create_key("kiosk", ["identify"])
    run("backup", "archive")
    before = client.galleries(), client.keys(), Path("archive").stat().st_ino
    for command in (
        "subjects delete Ada",
        "subjects merge Ada Alan",
        "samples delete 1",
        "galleries delete default",
        f"keys revoke {key.id}",
        "restore archive --replace",
        "backup archive",
    ):
        done = run(*command.split())
        assert (done.code, done.err.endswith("Pass --yes.\n")) == (1, True)
    assert (client.galleries(), client.keys(), Path("archive").stat().st_ino) == before


def test_a_gallery_is_made_audited_backed_up_and_restored(run, people):
    made = run("galleries", "create", "lab", "--framing", "cropped", "--shape", "56x46", "--json")
    assert made.json["shape"] == [56, 46]
    shutil.copy("people/Ada/0.png", "people/Alan/stray.png")
    run("enroll", "people", "-g", "lab")
    assert "Ada" in run("galleries", "audit", "lab").out
    before = run("identify", "people", "-g", "lab", "--json").out
    assert run("backup", "archive", "--json").json["bytes"] == Path("archive").stat().st_size
    refused = run("restore", "archive")
    assert (refused.code, "--replace" in refused.err) == (1, True)
    assert run("galleries", "delete", "lab", "--yes").code == 0
    assert run("restore", "archive").out == "Restored 'lab'.\n"
    assert run("identify", "people", "-g", "lab", "--json").out == before


def test_an_archive_goes_through_pipes(run, enrolled):
    archive = subprocess.check_output([*FACESPACE, "backup", "-"])
    command = [*FACESPACE, "restore", "-", "--replace", "--yes"]
    assert subprocess.check_output(command, input=archive) == b"Restored 'default'.\n"


def test_a_secret_is_shown_once_and_alone(run, enrolled):
    secret = run("keys", "create", "kiosk", "--scope", "identify", "-g", "default").out.strip()
    assert run("identify", "people/Ada/0.png", "--key", secret).code == 0
    assert run("subjects", "list", "--key", secret).code == 1
    kiosk = run("keys", "list", "--json").json[-1]
    assert (kiosk["galleries"], "secret" in kiosk) == (["default"], False)
    assert run("keys", "revoke", kiosk["id"], "--yes").code == 0
    assert run("identify", "people/Ada/0.png", "--key", secret).code == 1
    assert [e["action"] for e in run("keys", "log", "--limit", 1, "--json").json] == ["revoke_key"]
    assert "subject 1, 2, 3, 4" in run("keys", "log").out


def test_a_key_is_revoked_by_name_unless_two_share_it(run, client):
    first, second = (client.create_key("kiosk", ["identify"]) for _ in range(2))
    assert f"Keys {first.id}, {second.id} are" in run("keys", "revoke", "kiosk", "--yes").err
    assert "'kiosk', for good?" in run("keys", "revoke", first.id).err
    run("keys", "revoke", first.id, "--yes")
    assert run("keys", "revoke", "kiosk", "--yes", "--json").json["id"] == second.id
    pasted = run("keys", "revoke", second.secret, "--yes")
    assert (pasted.code, second.secret in pasted.err) == (1, False)


def test_a_pull_that_reaches_no_hub_fails_in_one_line(tmp_path):
    env = os.environ | {"HF_ENDPOINT": f"http://127.0.0.1:{free_port()}", "no_proxy": "127.0.0.1"}
    command = [*FACESPACE, "networks", "pull", "--data", tmp_path]
    done = subprocess.run(command, env=env, capture_output=True, text=True)
    assert (done.returncode, done.stderr.count("\n")) == (1, 1)
    assert str(tmp_path / "networks") in done.stderr


def test_status_says_what_the_audit_finds_and_who_has_no_usable_sample(run, save, people):
    shutil.copy("people/Ada/0.png", "people/Alan/stray.png")
    save("people/Tony/0.png", blurred(face("Tony")))
    run("enroll", "people")
    assert "audit" not in run("status").out
    assert run("models", "list", "--json").json == [], "status trains nothing"
    run("train", "--method", "pca", "--rank", 8)
    findings = run("galleries", "audit", "--json").json
    assert run("status", "--json").json["galleries"][0]["findings"] == findings
    assert (findings[-1]["kind"], findings[-1]["quality"]["usable"]) == ("poor_sample", False)
    assert "blurred" in run("galleries", "audit").out
    said = run("status").out
    assert "likely mislabel" in said, said
    assert "1 sample too poor" in said
    assert "No usable sample is left of 'Tony'." in said
    run("subjects", "delete", "Tony", "--yes")
    run("train", "--method", "pca", "--rank", 8)
    assert "poor" not in run("status").out


def test_a_gallery_is_converted_once_that_is_confirmed(run, save, enrolled):
    photo = save("visitor.png", draw_photo([0], 7))
    assert run("galleries", "convert", "default").code == 1
    assert run("identify", photo).code == 1
    assert run("galleries", "convert", "default", "--yes", "--json").json["framing"] == "photo"
    assert run("identify", photo, "--json").json["candidates"][0]["subject"] == "Ada"


def test_subjects_are_found_by_name_or_metadata_and_all_erased_only_if_confirmed(run, enrolled):
    def found(*search):
        return [subject["name"] for subject in run("subjects", "list", *search, "--json").json]

    run("subjects", "metadata", "Grace", "floor=2")
    assert (found("LAN"), found("--metadata", "floor=2")) == (["Alan"], ["Grace"])
    assert "Nobody fits" in run("subjects", "list", "zzz").err
    assert (run("subjects", "delete-all").code, len(found())) == (1, 4)
    assert run("subjects", "delete-all", "--yes", "--json").json["samples"] == 12
    assert found() == []


def test_a_move_asks_first_only_when_it_deletes_a_subject(run, enrolled):
    assert run("samples", "move", 1, "Tony", "--json").json["subject"] == "Tony"
    refused = run("samples", "move", 1, "Ada")
    assert (refused.code, "last sample of 'Tony'" in refused.err) == (1, True)
    assert "from 'Tony' to 'Ada'" in run("samples", "move", 1, "Ada", "--yes").out


def test_whoami_describes_any_key_without_its_secret(run):
    secret = run("keys", "create", "desk", "--scope", "manage", "-g", "staff").out.strip()
    key = run("keys", "whoami", "--key", secret, "--json").json
    assert (key["name"], key["scopes"], key["galleries"]) == ("desk", ["manage"], ["staff"])
    assert "secret" not in key
    assert "manage" in run("keys", "whoami", "--key", secret).out
