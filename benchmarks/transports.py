"""Calls over HTTP, on one kept-alive connection, beside the same calls through the SDK's gRPC."""

import base64
import io
import json
from collections.abc import Iterator
from functools import partial
from http.client import HTTPConnection
from urllib.parse import quote, urlsplit

from benchmarks.measure import Row, race
from benchmarks.serving import serving
from tests import datasets, protocols


def run() -> Iterator[Row]:
    enrolled, probes = datasets.split("lfw")
    photos = [each[0].read_bytes() for each in probes.values()][:40]
    with serving("--networks", datasets.folder("networks")) as (server, client):
        gallery = protocols.enrolled(client, "lfw", enrolled)
        gallery.train()
        connection = HTTPConnection(urlsplit(server.http_url).netloc)
        headers = {"authorization": f"Bearer {server.key}"}

        def fetch(verb: str, route: str, body: bytes | None = None) -> bytes:
            connection.request(verb, f"/v1/galleries/{quote(gallery.name)}/{route}", body, headers)
            response = connection.getresponse()
            assert response.status == 200, response.read()
            return response.read()

        def identify(photo: bytes) -> object:
            return json.loads(fetch("POST", "identify", photo))

        def identify_in_json(photo: bytes) -> object:
            return identify(json.dumps({"image": base64.b64encode(photo).decode()}).encode())

        def row(what: str, http: object, grpc: object, items: list, target: float | None) -> Row:
            rivals = (lambda call=call: list(map(call, items)) for call in (http, grpc))
            ours, theirs = race(*rivals, rounds=9)
            return Row(f"HTTP: {what}", ours / len(items), "gRPC", theirs / len(items), target)

        yield row("identify an LFW photo", identify, gallery.identify, photos, 1 / 1.2)
        yield row("the same, in JSON", identify_in_json, gallery.identify, photos, None)
        reconstruct = partial(fetch, "POST", "reconstruct")
        yield row("reconstruct one, as PNG", reconstruct, gallery.reconstruct, photos[:10], None)
        yield row(
            "a sample, as PNG",
            lambda sample_id: fetch("GET", f"samples/{sample_id}"),
            gallery.sample,
            list(range(1, 21)),
            None,
        )
        yield row(
            f"list {gallery.info().samples} samples",
            lambda _: json.loads(fetch("GET", "samples")),
            lambda _: list(gallery.samples()),
            [None],
            None,
        )
        yield row(
            "back up that gallery",
            lambda _: fetch("POST", "backup"),
            lambda _: client.backup(io.BytesIO(), gallery=gallery.name),
            [None],
            None,
        )
