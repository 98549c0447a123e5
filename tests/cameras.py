"""A network camera on the loopback address, for the tests and the benchmarks."""

import base64
import itertools
import threading
import time
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.videos import FPS

USER, PASSWORD = "viewer", "hunter2"


class Camera:
    """Streams its JPEG `files` over HTTP, round and round, to those who know the password."""

    def __init__(self, files):
        self.files, self.connections, self.is_unplugged = files, 0, False
        camera = self

        class Handler(BaseHTTPRequestHandler):
            def do_GET(self):
                with suppress(OSError):
                    camera._answer(self)

            def log_message(self, *_):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.host = f"127.0.0.1:{self._server.server_port}"
        self.url = f"http://{USER}:{PASSWORD}@{self.host}/stream.mjpg"

    def _answer(self, request):
        expected = "Basic " + base64.b64encode(f"{USER}:{PASSWORD}".encode()).decode()
        if request.headers["authorization"] != expected:
            request.send_response(401)
            request.send_header("www-authenticate", 'Basic realm="camera"')
            request.end_headers()
            return
        request.send_response(200)
        request.send_header("content-type", "multipart/x-mixed-replace; boundary=frame")
        request.end_headers()
        self.connections += 1
        began = time.monotonic()
        for number in itertools.takewhile(lambda _: not self.is_unplugged, itertools.count()):
            time.sleep(max(began + number / FPS - time.monotonic(), 0))
            file = self.files[number % len(self.files)]
            heading = f"--frame\r\nContent-Type: image/jpeg\r\nContent-Length: {len(file)}\r\n\r\n"
            request.wfile.write(heading.encode() + file + b"\r\n")

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, daemon=True).start()
        return self

    def __exit__(self, *_):
        self.is_unplugged = True
        self._server.shutdown()
        self._server.server_close()
