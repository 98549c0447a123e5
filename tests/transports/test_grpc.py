import json
import signal
import subprocess
import threading
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import grpc
import pytest
from grpc_health.v1 import health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha import reflection_pb2
from grpc_reflection.v1alpha.proto_reflection_descriptor_database import (
    ProtoReflectionDescriptorDatabase,
)

from facespace import Client, errors
from facespace.arrays import to_message
from facespace.v1 import media_pb2, recognition_pb2
from facespace_server.api import admission
from tests.people import enroll_staff, face, vector
from tests.servers import FACESPACE, Server, certificate, free_port, refusal, until


def health(client):
    reply = health_pb2_grpc.HealthStub(client.channel).Check(health_pb2.HealthCheckRequest())
    return reply.ServingStatus.Name(reply.status)


@contextmanager
def held_calls(client, count, message):
    """Calls that have begun, but send their `message` only on the way out."""
    release = threading.Event()

    def late():
        release.wait(60)
        yield message.SerializeToString()

    call = client.channel.stream_unary("/facespace.v1.Recognition/Enroll")
    try:
        yield [call.future(late(), metadata=client.metadata) for _ in range(count)]
    finally:
        release.set()


def enrolment():
    image = media_pb2.Image(array=to_message(vector(0, 0)))
    return recognition_pb2.EnrollRequest(gallery="vectors", subject="Ada", images=[image])


def test_health_and_reflection_need_no_key(client):
    assert health(client) == "SERVING"
    services = ProtoReflectionDescriptorDatabase(client.channel).get_services()
    assert {"facespace.v1.Recognition", "facespace.v1.Admin"} <= set(services)


@pytest.mark.parametrize("version", ["v1", "v1alpha"])
def test_reflection_answers_in_both_versions(client, version):
    call = client.channel.stream_stream(
        f"/grpc.reflection.{version}.ServerReflection/ServerReflectionInfo",
        reflection_pb2.ServerReflectionRequest.SerializeToString,
        reflection_pb2.ServerReflectionResponse.FromString,
    )
    request = reflection_pb2.ServerReflectionRequest(file_containing_symbol="facespace.v1.Admin")
    [reply] = call(iter([request]))
    assert reply.file_descriptor_response.file_descriptor_proto


@pytest.mark.long
def test_an_idle_connection_may_be_pinged_often(client):
    options = {
        "grpc.enable_http_proxy": 0,
        "grpc.keepalive_time_ms": 200,
        "grpc.keepalive_permit_without_calls": 1,
        "grpc.http2.max_pings_without_data": 0,
    }
    with grpc.insecure_channel(client.address, list(options.items())) as channel:
        grpc.channel_ready_future(channel).result(60)
        dropped = threading.Event()
        channel.subscribe(lambda state: state is grpc.ChannelConnectivity.READY or dropped.set())
        assert not dropped.wait(5)  # By default, the third such ping closes the connection.


def test_a_second_server_is_refused_the_port_and_the_directory(server, tmp_path):
    assert "already in use" in refusal("--data", tmp_path / "other", "--port", server.port)
    assert "already using" in refusal("--data", server.data, "--port", 0)
    assert (server.data / "address").read_text().strip() == server.address


def test_any_address_but_loopback_needs_tls(tmp_path):
    assert "--tls-cert" in refusal("--data", tmp_path, "--host", "0.0.0.0")


def test_a_certificate_with_the_wrong_key_is_refused(tmp_path):
    (cert, _), (_, key) = certificate(tmp_path, "one"), certificate(tmp_path, "two")
    assert "TLS files" in refusal("--data", tmp_path, "--tls-cert", cert, "--tls-key", key)


def test_mutual_tls_lets_in_only_a_trusted_certificate(tmp_path):
    (cert, key), app, rogue = (certificate(tmp_path, name) for name in ("server", "app", "rogue"))
    options = "--tls-cert", cert, "--tls-key", key, "--tls-client-ca", app[0]
    with Server(tmp_path / "data", *options) as server:

        def galleries(**tls):
            with Client(f"localhost:{server.port}", key=server.key, **tls) as client:
                return client.galleries()

        assert galleries(ca_cert=cert, client_cert=app[0], client_key=app[1]) == []
        for tls in (
            {},
            {"ca_cert": cert},
            {"ca_cert": cert, "client_cert": rogue[0], "client_key": rogue[1]},
        ):
            with pytest.raises(errors.UnavailableError):
                galleries(**tls)
        trust = ["--ca-cert", cert, "--client-cert", app[0], "--client-key", app[1]]
        listing = [*FACESPACE, "galleries", "list", "--data", server.data, *trust]
        subprocess.run([*listing, "--address", f"localhost:{server.port}"], check=True)


def test_overload_sheds_calls_with_a_retryable_status_while_health_answers(client):
    with held_calls(client, admission.CALLS + 5, enrolment()) as calls:
        until(lambda: sum(call.done() for call in calls) >= 5)
        assert {call.code() for call in calls if call.done()} == {grpc.StatusCode.UNAVAILABLE}
        assert health(client) == "SERVING"
    assert grpc.StatusCode.OK in {call.code() for call in calls}
    assert client.gallery("vectors").info().samples == 1


def test_sigterm_lets_a_call_under_way_finish(server):
    with server.client() as client:
        with held_calls(client, 1, enrolment()) as [call]:
            client.galleries()  # Sent after the held call, on the same connection.
            server.process.send_signal(signal.SIGTERM)
            until(lambda: "draining" in server.log.read_text())
        assert call.code() == grpc.StatusCode.OK
    assert server.process.wait() == 0
    assert all(json.loads(line)["event"] for line in server.log.read_text().splitlines())


def test_a_request_that_is_not_the_right_message_is_invalid(client):
    call = client.channel.unary_unary("/facespace.v1.Recognition/Identify")
    with pytest.raises(grpc.RpcError) as caught:
        call(b"\xff\xff\xff", metadata=client.metadata)
    assert caught.value.code() == grpc.StatusCode.INVALID_ARGUMENT


def test_metrics_count_calls_stages_outcomes_and_galleries(tmp_path):
    port = free_port()
    with Server(tmp_path / "data", "--metrics-port", port) as server, server.client() as client:
        staff = enroll_staff(client)
        with ThreadPoolExecutor(3) as threads:
            assert all(threads.map(staff.identify, [face("Ada")] * 3))
        text = urllib.request.urlopen(f"http://127.0.0.1:{port}/metrics").read().decode()
    for line in (
        'facespace_call_seconds_count{method="Identify",status="OK"} 3.0',
        'facespace_stage_seconds_count{stage="capture"} 3.0',
        'facespace_decisions_total{outcome="match"} 3.0',
        'facespace_gallery_samples{gallery="staff"} 24.0',
        'facespace_gallery_model_age_seconds{gallery="staff"}',
    ):
        assert line in text
    assert "Ada" not in text
