"""The HTTP server: uvicorn on a thread of its own, and a thread for each request."""

import asyncio
import socket
import ssl
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

import uvicorn
from starlette.middleware.cors import CORSMiddleware
from starlette.types import ASGIApp, Receive, Scope, Send

from facespace_server.transports.endpoint import DRAIN_SECONDS, THREADS, Endpoint
from facespace_server.transports.http.connection import HttpConnection


class HttpServer:
    """Serves from its making until `close`. `handle` must respond to each connection."""

    def __init__(
        self,
        endpoint: Endpoint,
        listener: socket.socket,
        handle: Callable[[HttpConnection], None],
    ) -> None:
        self._threads = ThreadPoolExecutor(THREADS, "call")

        async def on_a_thread(scope: Scope, receive: Receive, send: Send) -> None:
            connection = HttpConnection(scope, receive, send)
            await asyncio.get_running_loop().run_in_executor(self._threads, handle, connection)

        app: ASGIApp = on_a_thread
        if origins := endpoint.cors_origins:
            app = CORSMiddleware(app, origins, allow_methods=["*"], allow_headers=["*"])
        config = uvicorn.Config(
            app,
            interface="asgi3",
            loop="asyncio",
            ws="none",
            lifespan="off",
            log_config=None,
            access_log=False,  # A path can hold a subject's name.
            proxy_headers=False,
            server_header=False,
            timeout_graceful_shutdown=DRAIN_SECONDS,
            ssl_certfile=endpoint.tls_cert,
            ssl_keyfile=endpoint.tls_key,
            ssl_ca_certs=endpoint.tls_client_ca and str(endpoint.tls_client_ca),
            ssl_cert_reqs=ssl.CERT_REQUIRED if endpoint.tls_client_ca else ssl.CERT_NONE,
        )
        config.load()
        self._server = uvicorn.Server(config)
        self._thread = threading.Thread(
            target=self._server.run, args=([listener],), name="http", daemon=True
        )
        self._thread.start()

    def close(self) -> None:
        """Take no new call, and let those under way finish."""
        self._server.should_exit = True
        self._thread.join()
        self._threads.shutdown(wait=False)
