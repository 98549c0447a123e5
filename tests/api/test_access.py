import stat
import subprocess
import threading

import grpc
import pytest
from google.protobuf import descriptor_pb2, descriptor_pool
from sqlalchemy import Connection

from facespace import Client, errors
from facespace.v1 import access_pb2, admin_pb2
from facespace_server import embedded, service
from facespace_server.imaging.drawn import draw_face
from facespace_server.recognition.model import TrainedModel
from facespace_subspace import Metric
from tests.calls import METHODS, OverGrpc
from tests.people import NAMES, enroll_staff, face
from tests.servers import FACESPACE

OPEN_TO_ALL = {"GetOwnKey", "CreateSignInCode", "SignIn", "SignOut"}
OPEN_TO = {
    "identify": {"Identify", "IdentifyFaces", "IdentifySequence", "BulkIdentify", "Verify"}
    | {"Detect", "Compare", "Watch", "EmbedFaces", "GroupFaces"},
    "manage": {"ListSubjects", "GetSubject", "UpdateSubject", "MergeSubjects", "DeleteSubject"}
    | {"ListSamples", "GetSample", "MoveSample", "DeleteSample", "DeleteAllSubjects"}
    | {"ListGalleries", "GetGallery", "AuditGallery", "ListThumbnails"}
    | {"ListSightings", "GetSighting", "DeleteSighting", "MoveSightings", "ListAttendance"}
    | {"ListGroups", "GetGroup", "RemoveFromGroup", "DismissGroup"},
    "enroll": {"Enroll", "BulkEnroll"},
    "reconstruct": {"Reconstruct", "Project"},
    "admin": {method.name for method in METHODS},
}


def status_of(call, method, secret, gallery="other"):
    named = {"gallery": gallery, "subject": "x", "sample_id": 1, "run_id": 1, "version": 1}
    named |= {"sighting_id": 1, "group_id": 1}
    fields = {name: named[name] for name in named.keys() & method.input_type.fields_by_name}
    try:
        call(method, secret, **fields)
    except errors.FacespaceError as error:
        return error.status
    return "OK"


def allowed(call, secret, **options):
    statuses = {method.name: status_of(call, method, secret, **options) for method in METHODS}
    assert not {"INTERNAL", "UNKNOWN", "UNIMPLEMENTED"} & set(statuses.values()), statuses
    return {name for name, status in statuses.items() if status != "PERMISSION_DENIED"}


def holder(client, *scopes):
    return Client(client.address, key=client.create_key("app", scopes).secret)


@pytest.mark.parametrize("secret", [None, "fs_wrong"])
def test_every_call_needs_a_key(call, secret):
    assert {status_of(call, method, secret) for method in METHODS} == {"UNAUTHENTICATED"}


def test_a_sign_in_code_opens_no_other_call(client, call):
    code = client.create_sign_in_code().code
    others = (method for method in METHODS if method.name != "SignIn")
    assert {status_of(call, method, code) for method in others} == {"UNAUTHENTICATED"}


@pytest.mark.parametrize("scope", OPEN_TO)
def test_every_call_declares_a_scope_and_opens_to_that_alone(client, call, scope):
    assert all(method.GetOptions().Extensions[access_pb2.scope] for method in METHODS)
    assert allowed(call, client.create_key("app", [scope]).secret) == OPEN_TO[scope] | OPEN_TO_ALL


def test_a_call_that_declares_no_scope_is_denied_even_to_an_admin(tmp_path, monkeypatch):
    file = descriptor_pb2.FileDescriptorProto(
        name="unscoped.proto", package="unscoped", dependency=[admin_pb2.DESCRIPTOR.name]
    )
    file.service.add(name="Admin").method.add(
        name="ListKeys",
        input_type=".facespace.v1.ListKeysRequest",
        output_type=".facespace.v1.ListKeysResponse",
    )
    unscoped = descriptor_pool.Default().AddSerializedFile(file.SerializeToString())
    monkeypatch.setattr(admin_pb2, "DESCRIPTOR", unscoped)
    settings = service.Settings(tmp_path, first_key="k" * 32)
    with service.running(settings) as running, Client(running.address, key="k" * 32) as client:
        [method] = unscoped.services_by_name["Admin"].methods
        assert status_of(OverGrpc(client), method, client.key) == "PERMISSION_DENIED"


def test_a_key_limited_to_a_gallery_reaches_nothing_else(client, call):
    client.create_gallery("other")
    client.create_gallery("own")
    secret = client.create_key("tenant", ["admin"], galleries=["own"]).secret
    for gallery in ("other", ""):
        names = allowed(call, secret, gallery=gallery)
        assert {"GetServer", "ListGalleries"} <= names
        assert not names & {"Backup", "Restore", "ListAuditEvents", "CreateKey", "ListKeys"}
    no_gallery = {"GetServer", "ListGalleries", "Detect", "Compare"} | OPEN_TO_ALL
    no_gallery |= {"EmbedFaces", "GroupFaces"}
    assert allowed(call, secret) == no_gallery
    with Client(client.address, key=secret) as tenant:
        assert [gallery.name for gallery in tenant.galleries()] == ["own"]


def test_a_key_that_only_identifies_learns_no_name_but_a_matched_one(client):
    enroll_staff(client).train()
    with holder(client, "identify") as kiosk:
        staff = kiosk.gallery("staff")
        assert [each.subject for each in staff.identify(face("Ada")).candidates] == ["Ada"]
        stranger = draw_face(500, 0)
        assert staff.identify(stranger).candidates == ()
        assert staff.identify_sequence([stranger]).candidates == ()
        assert staff.identify_faces(stranger)[0].candidates == ()
        assert next(staff.identify_many([stranger])).faces[0].candidates == ()
        assert staff.verify("Ada", stranger) == staff.verify("Nobody", stranger)
        assert staff.identify(face("Ada"), false_match_rate=0.001).threshold > 0
        with pytest.raises(errors.PermissionDeniedError, match="loosen"):
            staff.identify(stranger, false_match_rate=0.5)
        with pytest.raises(errors.PermissionDeniedError, match="loosen"):
            staff.verify("Ada", stranger, false_match_rate=0.5)


@pytest.mark.parametrize("scope", OPEN_TO)
def test_any_key_learns_what_it_may_do(client, scope):
    key = client.create_key("app", [scope], galleries=["own"])
    with Client(client.address, key=key.secret) as app:
        assert app.own_key() == key
        assert (app.own_key().scopes, app.own_key().secret) == ((scope,), "")


def test_no_key_is_given_the_scope_of_the_calls_that_any_key_may_make(client):
    request = admin_pb2.CreateKeyRequest(name="app", scopes=[access_pb2.SCOPE_ANY])
    with pytest.raises(grpc.RpcError, match="needs a scope"):
        client.admin.CreateKey(request, metadata=client.metadata)


def test_a_key_that_manages_sees_names_but_cannot_loosen_the_rate(client):
    enroll_staff(client).train()
    with holder(client, "manage", "identify", "enroll") as operator:
        staff, stranger = operator.gallery("staff"), draw_face(500, 0)
        assert len(staff.identify(stranger).candidates) == 5
        assert staff.verify("Ada", stranger).distance
        assert [each.subject for each in staff.enroll("Twin", face("Ada", 0)).warnings] == ["Ada"]
        assert "Twin" in repr(staff.audit())
        with pytest.raises(errors.PermissionDeniedError, match="loosen"):
            staff.identify(stranger, false_match_rate=0.5)
        with pytest.raises(errors.PermissionDeniedError, match="loosen"):
            staff.verify("Ada", stranger, false_match_rate=0.5)


def test_a_key_that_manages_one_gallery_sees_no_other(client, call):
    client.create_gallery("other")
    client.create_gallery("own")
    secret = client.create_key("desk", ["manage"], galleries=["own"]).secret
    assert allowed(call, secret) == {"ListGalleries"} | OPEN_TO_ALL
    with Client(client.address, key=secret) as desk:
        assert [gallery.name for gallery in desk.galleries()] == ["own"]


def test_a_key_that_manages_comes_back_from_a_backup(client, tmp_path):
    key = client.create_key("desk", ["manage"])
    client.backup(tmp_path / "backup")
    with embedded(tmp_path / "elsewhere") as other:
        other.restore(tmp_path / "backup", keys=True)
        with Client(other.address, key=key.secret) as desk:
            assert desk.own_key().scopes == ("manage",)


def test_verify_does_the_same_work_for_an_absent_name_and_never_matches_it(client, monkeypatch):
    enroll_staff(client).train()
    work = []

    def count_calls(owner, name):
        real = getattr(owner, name)

        def counted(*args, **options):
            if threading.current_thread().name.startswith("call"):
                work.append(name)
            return real(*args, **options)

        monkeypatch.setattr(owner, name, counted)

    count_calls(TrainedModel, "features")
    count_calls(Metric, "distances")
    count_calls(Connection, "execute")
    with holder(client, "identify") as kiosk:

        def work_for(name, picture):
            work.clear()
            return kiosk.gallery("staff").verify(name, picture).matched, work.copy()

        matched, usual = work_for("Ada", face("Ada"))
        assert matched
        assert "distances" in usual
        for name in NAMES[:6]:  # One of them is the decoy.
            assert work_for("Nobody", face(name)) == (False, usual)


def test_a_key_that_only_enrols_learns_no_name(client):
    enroll_staff(client).train()
    with holder(client, "enroll") as desk:
        result = desk.gallery("staff").enroll("Someone", face("Ada", 0))
    assert [warning.kind for warning in result.warnings] == ["matches_other"]
    assert "Ada" not in repr(result)


def test_a_revoked_key_stops_at_once_and_the_last_admin_key_cannot_be_revoked(admin):
    key = admin.create_key("app", ["admin"], galleries=["staff"])
    with Client(admin.address, key=key.secret) as app:
        app.galleries()
        assert admin.revoke_key(key.id).revoke_time
        with pytest.raises(errors.AuthenticationError):
            app.galleries()
    with pytest.raises(errors.NotReadyError, match="last"):
        admin.revoke_key(admin.keys()[0].id)


def test_the_audit_log_says_which_key_did_what_by_id(admin):
    staff = enroll_staff(admin)
    key = admin.create_key("app", ["admin"])
    ada = staff.subject("Ada").id
    with Client(admin.address, key=key.secret) as app:
        staff = app.gallery("staff")
        staff.enroll("Ada", face("Ada"))
        staff.train()
        staff.reconstruct(face("Ada"))
        staff.delete_subject("Ada")
    events = [event for event in admin.audit_log("staff") if event.key_id == key.id]
    assert [(event.action, event.target_ids) for event in reversed(events)] == [
        ("enroll", (ada,)),
        ("train", (1,)),
        ("reconstruct", (1,)),
        ("delete_subject", (ada,)),
    ]


def test_files_are_private_and_neither_the_store_nor_the_log_holds_a_key(server):
    with server.client() as client:
        staff = enroll_staff(client, 2)
        secret = client.create_key("app", ["identify"]).secret
        with pytest.raises(errors.AlreadyExistsError):
            staff.enroll("Grace", face("Grace"), new=True)
    paths = [server.data, *server.data.iterdir()]
    assert not any(stat.S_IMODE(path.stat().st_mode) & 0o077 for path in paths)
    stored = b"".join(path.read_bytes() for path in server.data.glob("facespace.db*"))
    for text in (secret, server.key):
        assert text.encode() not in stored + server.log.read_bytes()
    assert "Grace" not in server.log.read_text()


def test_the_directory_s_owner_can_replace_a_lost_admin_key(server):
    lost = server.key
    (server.data / "admin.key").unlink()
    recover = [*FACESPACE, "keys", "recover", "--data", server.data]
    assert "Stop it first" in subprocess.run(recover, capture_output=True, text=True).stderr
    server.stop()
    subprocess.run(recover, check=True)
    server.start()
    with server.client() as owner, Client(server.address, key=lost) as thief:
        assert owner.galleries() == []
        with pytest.raises(errors.AuthenticationError):
            thief.galleries()
