"""Asking a server for its health. This is apart from `grpc`, so that it starts quickly."""

import grpc
from grpc_health.v1.health_pb2 import HealthCheckRequest, HealthCheckResponse
from grpc_health.v1.health_pb2_grpc import HealthStub


def is_serving(channel: grpc.Channel, timeout: float) -> bool | None:
    """None if no server answers."""
    check = HealthStub(channel).Check  # type: ignore[attr-defined]
    try:
        reply = check(HealthCheckRequest(), timeout=timeout)
    except grpc.RpcError:
        return None
    return bool(reply.status == HealthCheckResponse.SERVING)
