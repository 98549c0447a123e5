"""Any call, made alike over either transport. A reply is JSON, and an error the SDK's."""

from urllib.parse import quote

import grpc
import httpx
from google.protobuf.message_factory import GetMessageClass

from facespace import errors
from facespace.v1 import admin_pb2, recognition_pb2, sightings_pb2, video_pb2
from facespace_server.transports.http.messages import from_json, to_json

METHODS = [
    method
    for module in (recognition_pb2, sightings_pb2, video_pb2, admin_pb2)
    for each in module.DESCRIPTOR.services_by_name.values()
    for method in each.methods
]
BY_NAME = {method.name: method for method in METHODS}


class OverGrpc:
    def __init__(self, client):
        self._channel = client.channel

    def __call__(self, method, secret, **fields):
        request = from_json(GetMessageClass(method.input_type), fields)
        call = self._channel.stream_stream(f"/{method.containing_service.full_name}/{method.name}")
        metadata = [("authorization", f"Bearer {secret}")] if secret else []
        try:
            [reply, *_] = call(iter([request.SerializeToString()]), metadata=metadata)
        except grpc.RpcError as error:
            trailers = dict(error.trailing_metadata())
            reason, subreason = (
                trailers[errors.REASON_HEADER],
                trailers.get(errors.SUBREASON_HEADER),
            )
            raise errors.error_for(reason, error.details(), subreason or "") from None
        return to_json(GetMessageClass(method.output_type).FromString(reply))


class OverHttp:
    """It finds the routes in the server's OpenAPI document."""

    def __init__(self, client):
        self._http = httpx.Client(base_url=client.server_info().http_url, trust_env=False)
        self._routes = {
            operation["operationId"]: (verb, path)
            for path, operations in self._http.get("/openapi.json").json()["paths"].items()
            for verb, operation in operations.items()
        }

    def __call__(self, method, secret, **fields):
        of_all = not fields.get("gallery") and self._routes.get(f"{method.name}OfAll")
        verb, path = of_all or self._routes[method.name]
        in_path = {name: quote(str(value), safe="") for name, value in fields.items()}
        headers = {
            "authorization": f"Bearer {secret}" if secret else "",
            "accept": "application/json",
        }
        body = {} if method.client_streaming and not method.server_streaming else {"json": fields}
        reply = self._http.request(verb, path.format(**in_path), headers=headers, **body)
        if reply.is_error:
            raise errors.error_for(**reply.json())
        return reply.json() if reply.headers["content-type"] == "application/json" else None
