"""A real PostgreSQL server on loopback, which asks for a password."""

import os
import secrets
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path


def programs():
    """The folder of initdb, which Debian keeps off PATH."""
    found = shutil.which("initdb") or max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None)
    return Path(found).resolve().parent if found else None


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


@dataclass(frozen=True)
class Postgres:
    port: int
    password: str
    folder: Path

    def url(self, database="postgres"):
        return f"postgresql://team:{self.password}@127.0.0.1:{self.port}/{database}"

    def execute(self, statement, database="postgres"):
        import psycopg

        with psycopg.connect(self.url(database), autocommit=True) as connection:
            cursor = connection.execute(statement)
            return cursor.fetchall() if cursor.description else None

    def create(self, name=None):
        self.execute(f"CREATE DATABASE {(name := name or f'test_{secrets.token_hex(4)}')}")
        return self.url(name)


@contextmanager
def running():
    user = "nobody" if os.geteuid() == 0 else None  # it refuses to run as root
    with tempfile.TemporaryDirectory() as scratch:
        server = Postgres(free_port(), secrets.token_hex(12), Path(scratch, "data"))
        Path(scratch, "password").write_text(server.password)
        if user:
            shutil.chown(scratch, user)
        options = {"user": user, "cwd": scratch, "stdout": subprocess.DEVNULL}
        login = ["--username=team", "--pwfile=password", "--auth=scram-sha-256"]
        subprocess.run([programs() / "initdb", "data", *login, "--no-sync", "-E", "UTF8"], check=True, **options)
        place = ["-h", "127.0.0.1", "-p", str(server.port)]
        command = [programs() / "postgres", "-D", "data", "-k", "", "-F", *place]
        with subprocess.Popen(command, stderr=subprocess.DEVNULL, **options) as process:
            try:
                while subprocess.run([programs() / "pg_isready", *place], **options).returncode:
                    assert process.poll() is None, "PostgreSQL did not start"
                    time.sleep(0.1)
                yield server
            finally:
                process.send_signal(signal.SIGINT)
