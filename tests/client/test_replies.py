import inspect
from dataclasses import dataclass

import pytest

import facespace
from facespace._messages.replies import decode
from facespace.v1 import (
    access_pb2,
    admin_pb2,
    gallery_pb2,
    media_pb2,
    model_pb2,
    recognition_pb2,
    sightings_pb2,
)
from tests import released
from tests.people import enroll_staff, face

MESSAGES = {
    name: message
    for module in (
        access_pb2,
        admin_pb2,
        gallery_pb2,
        media_pb2,
        model_pb2,
        recognition_pb2,
        sightings_pb2,
    )
    for name, message in module.DESCRIPTOR.message_types_by_name.items()
}
OTHER_NAMES = {
    "EmbeddedPhoto": "EmbedFacesResult",
    "EnrolledItem": "BulkEnrollResult",
    "Enrollment": "EnrollResponse",
    "EnrollmentWarning": "Warning",
    "GalleryInfo": "Gallery",
    "IdentifiedItem": "BulkIdentifyResult",
    "NamedGroup": "NameGroupResponse",
    "Restoration": "RestoreResponse",
    "ServerInfo": "Server",
}


def test_every_field_of_a_result_has_its_name_in_the_proto():
    """A misspelt field that has a default would silently keep it."""
    not_in_proto = {}
    for name in set(facespace.__all__) - {"Gallery"}:
        if message := MESSAGES.get(OTHER_NAMES.get(name, name)):
            fields = set(inspect.signature(getattr(facespace, name)).parameters)
            if extra := fields - set(message.fields_by_name):
                not_in_proto[name] = extra
    assert not_in_proto == {
        "EmbeddedPhoto": {"label", "error"},
        "EnrolledItem": {"subject", "label", "framing", "error"},
        "IdentifiedItem": {"label", "error"},
        "Key": {"secret"},
        "Run": {"error"},
    }


def test_a_recipe_has_every_field_of_the_proto():
    assert [*inspect.signature(facespace.Recipe).parameters] == [*MESSAGES["Recipe"].fields_by_name]


def test_a_field_is_read_once_the_class_has_it():
    @dataclass
    class FullQuality:
        advice: str | None
        problems: tuple[str, ...]

    message = media_pb2.Quality(score=0.1, problems=["dark"], advice="More light.")
    assert decode(FullQuality, message) == FullQuality("More light.", ("dark",))


def test_an_unset_field_is_none_or_its_default_and_a_set_zero_is_kept():
    unset = decode(facespace.Verification, recognition_pb2.Verification())
    assert (unset.distance, unset.box, unset.threshold) == (None, None, 0)
    assert decode(facespace.Verification, recognition_pb2.Verification(distance=0)).distance == 0
    assert decode(facespace.Recipe, model_pb2.Recipe()) == facespace.Recipe()
    assert decode(facespace.Recipe, model_pb2.Recipe(iterations=0)).iterations == 0


def test_an_enum_value_of_a_newer_server_is_read_safely():
    result = decode(facespace.Identification, recognition_pb2.Identification(outcome=99))
    assert result.outcome is facespace.Outcome.UNKNOWN
    assert not decode(facespace.Run, model_pb2.Run(state=99)).done
    assert decode(facespace.GalleryInfo, gallery_pb2.Gallery(framing=99)).framing is None
    key = access_pb2.Key(scopes=[99, access_pb2.SCOPE_ENROLL])
    assert decode(facespace.Key, key).scopes == ("enroll",)


def test_the_first_release_s_replies_are_read(tmp_path):
    with (
        released.unpacked() as code,
        released.server(code, tmp_path / "data") as server,
        server.client() as client,
    ):
        staff = enroll_staff(client)
        model = staff.train(method="bdpca", rank=(18, 4))
        assert (str(model.recipe), staff.models()[0].version) == ("bdpca rank=18x4", model.version)
        result = staff.identify(face("Ada", 0))
        assert (result.subject, result.quality) == ("Ada", None)
        [item] = staff.identify_many([face("Ada", 0)])
        assert item.faces[0].subject == "Ada"
        assert staff.eigenfaces(count=3).width > 92
        assert client.create_key("kiosk", ["identify"]).secret
        with pytest.raises(facespace.NotFoundError):
            staff.subject("Nobody")
