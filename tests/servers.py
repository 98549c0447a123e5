"""Real servers and real databases, for the tests and the benchmarks."""

import os
import random
import re
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from facespace import Client

FACESPACE = [sys.executable, "-m", "facespace_server.cli"]


def free_port():
    """A port below the range that the system hands out, so no test beside this one is given it."""
    while True:
        port = random.SystemRandom().randrange(10_000, 32_768)
        with suppress(OSError), socket.create_server(("127.0.0.1", port)):
            return port


def until(condition, seconds=120):
    """Wait for something that the server does by itself."""
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)
    return result


def peak_megabytes(pid):
    status = Path(f"/proc/{pid}/status").read_text()
    return int(re.findall(r"VmHWM:\s+(\d+)", status)[0]) * 1024 / 1e6


def certificate(folder, name):
    """A self-signed certificate for localhost, and its key."""
    key = ec.generate_private_key(ec.SECP256R1())
    subject, now = x509.Name.from_rfc4514_string(f"CN={name}"), datetime.now(UTC)
    day = timedelta(days=1)
    signed = (
        x509.CertificateBuilder(subject, subject, key.public_key(), 1, now - day, now + day)
        .add_extension(x509.SubjectAlternativeName([x509.DNSName("localhost")]), critical=False)
        .add_extension(x509.BasicConstraints(ca=True, path_length=None), critical=True)
        .sign(key, hashes.SHA256())
    )
    pem, plain = serialization.Encoding.PEM, serialization.NoEncryption()
    paths = folder / f"{name}.pem", folder / f"{name}.key"
    paths[0].write_bytes(signed.public_bytes(pem))
    paths[1].write_bytes(key.private_bytes(pem, serialization.PrivateFormat.PKCS8, plain))
    return paths


def refusal(*options):
    done = subprocess.run([*FACESPACE, "serve", *map(str, options)], capture_output=True, text=True)
    assert done.returncode != 0
    assert "Traceback" not in done.stderr
    return " ".join(done.stderr.split())


class Server:
    """A `facespace serve` process, which keeps its port across restarts."""

    def __init__(self, data, *options, env=None):
        self.data = Path(data)
        self.port = free_port()
        self.address = f"127.0.0.1:{self.port}"
        self.options = [str(option) for option in options]
        self.env = env or {}
        self.log = self.data.with_name(f"{self.data.name}.log")
        self.process = None

    @property
    def key(self):
        return self.env.get("FACESPACE_ADMIN_KEY") or (self.data / "admin.key").read_text().strip()

    @property
    def http_url(self):
        with self.client() as client:
            return client.server_info().http_url

    def client(self, **options):
        return Client(self.address, **{"key": self.key} | options)

    def launch(self):
        (self.data / "address").unlink(missing_ok=True)
        command = [*FACESPACE, "serve", "--data", self.data, "--port", str(self.port)]
        with self.log.open("ab") as log:
            self.process = subprocess.Popen(
                [*command, *self.options], stderr=log, env=os.environ | self.env
            )

    def wait_until_ready(self):
        until(lambda: (self.data / "address").exists() or self.process.poll() is not None)
        assert self.process.poll() is None, self.log.read_text()

    def start(self):
        self.launch()
        self.wait_until_ready()

    def stop(self, how=signal.SIGTERM):
        self.process.send_signal(how)
        return self.process.wait()

    def kill(self):
        self.stop(signal.SIGKILL)

    def restart(self):
        self.stop()
        self.start()

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.kill()


class Postgresql:
    """A cluster of its own, in a temporary folder, on a free loopback port."""

    @staticmethod
    def programs():
        """The folder of PostgreSQL's server programs, if they are installed."""
        found = shutil.which("pg_ctl") or max(
            Path("/usr/lib/postgresql").glob("*/bin/pg_ctl"), default=None
        )
        return found and Path(found).resolve().parent

    def __init__(self):
        self.port = free_port()
        self.folder = Path(tempfile.mkdtemp(prefix="facespace-postgresql-"))
        self.user = "postgres" if os.geteuid() == 0 else None  # It refuses to run as root.
        self.databases = 0
        if self.user:
            shutil.chown(self.folder, self.user)

    def new_database(self, *options):
        self.databases += 1
        name = f"facespace{self.databases}"
        connection = "-h", "127.0.0.1", "-p", str(self.port), "-U", "facespace"
        self._run("createdb", *connection, *options, name)
        return f"postgresql://facespace@127.0.0.1:{self.port}/{name}"

    def start(self):
        options = f"-p {self.port} -h 127.0.0.1 -k {self.folder}"
        self._run("pg_ctl", "start", "-D", "data", "-l", "log", "-o", options)

    def stop(self):
        self._run("pg_ctl", "stop", "-D", "data", "-m", "fast")

    def copy(self, source, target):
        """Replace one copy of the cluster by another. The one that runs is called "data"."""
        self.stop()
        shutil.rmtree(self.folder / target, ignore_errors=True)
        subprocess.run(["cp", "-a", source, target], check=True, cwd=self.folder)
        self.start()

    def _run(self, program, *arguments):
        # Not subprocess's own `user`, which would fork a process that has gRPC's threads.
        as_user = ["setpriv", "--reuid", self.user] if self.user else []
        command = [*as_user, self.programs() / program, *arguments]
        subprocess.run(command, check=True, cwd=self.folder, stdout=subprocess.DEVNULL)

    def __enter__(self):
        self._run("initdb", "-D", "data", "-U", "facespace", "-A", "trust", "-E", "UTF8", "-N")
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()
        shutil.rmtree(self.folder)
