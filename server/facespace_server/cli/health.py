"""`facespace health`."""

from facespace import UnavailableError
from facespace_server.cli import output
from facespace_server.cli.connection import Connection
from facespace_server.cli.options import grouped

_TIMEOUT = 5.0


@grouped
def health(server: Connection) -> None:
    """Succeed only if the server is serving. It needs no key, so a supervisor can run it."""
    import grpc
    from grpc_health.v1.health_pb2 import HealthCheckRequest, HealthCheckResponse
    from grpc_health.v1.health_pb2_grpc import HealthStub

    with server.client(keyless=True) as client:
        check = HealthStub(client.channel).Check  # type: ignore[attr-defined]
        try:
            reply = check(HealthCheckRequest(), timeout=server.timeout or _TIMEOUT)
        except grpc.RpcError as error:
            raise UnavailableError(
                f"No server answers at {client.address}. `facespace status` says more."
            ) from error
    if reply.status != HealthCheckResponse.SERVING:
        raise UnavailableError(f"{client.address} is starting, stopping or unwell. See its log.")
    output.say(f"{client.address} is serving.")
