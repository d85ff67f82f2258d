"""Real PostgreSQL, Redis and SMTP servers on free loopback ports. Each can be stopped and started again."""

import email
import email.policy
import os
import shutil
import signal
import socket
import subprocess
import tempfile
import time
import uuid
from pathlib import Path

import psycopg
from aiosmtpd.controller import Controller


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def until(check, seconds=20, what=""):
    """The first truthy result of `check`."""
    deadline = time.monotonic() + seconds
    while not (result := check()):
        assert time.monotonic() < deadline, f"waited {seconds} s in vain for {what or check}"
        time.sleep(0.05)
    return result


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


class Service:
    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *error):
        self.close()

    def close(self):
        self.stop()


class Postgres(Service):
    def __init__(self, **settings):
        self.port, self.process = free_port(), None
        self.settings = {"fsync": "off", "listen_addresses": "127.0.0.1", "unix_socket_directories": ""} | settings
        debian = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"), key=lambda path: int(path.parts[-3]))
        initdb = debian[-1] if debian else shutil.which("initdb")
        assert initdb, "these tests need PostgreSQL's server programs (Debian: postgresql)"
        self.programs = Path(initdb).parent
        self.folder = Path(tempfile.mkdtemp(prefix="spotweb-postgres-"))
        self.account = {"user": "postgres", "cwd": self.folder} if os.geteuid() == 0 else {}  # it refuses root
        if self.account:
            shutil.chown(self.folder, "postgres")
        options = ["--username=spotweb", "--auth=trust", "--encoding=UTF8", "--locale=C.UTF-8", "--no-sync"]
        subprocess.run([initdb, self.folder / "data", *options], check=True, capture_output=True, **self.account)

    def url(self, database="postgres"):
        return f"postgres://spotweb@127.0.0.1:{self.port}/{database}"

    def new_database(self):
        name = f"spotweb_{uuid.uuid4().hex[:8]}"
        with psycopg.connect(self.url(), autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return self.url(name)

    def start(self):
        options = [f"--{name}={value}" for name, value in (self.settings | {"port": self.port}).items()]
        with (self.folder / "log").open("ab") as log:
            command = [self.programs / "postgres", "-D", self.folder / "data", *options]
            self.process = subprocess.Popen(command, stdout=log, stderr=log, **self.account)
        until(self._answers, what="PostgreSQL")

    def stop(self):
        """As in a crash: connections drop at once, and the next start recovers from the log."""
        if self.process and self.process.poll() is None:
            self.process.send_signal(signal.SIGQUIT)
            self.process.wait()

    def close(self):
        self.stop()
        shutil.rmtree(self.folder)

    def _answers(self):
        try:
            psycopg.connect(self.url(), connect_timeout=2).close()
        except psycopg.OperationalError:
            return False
        return True


class Redis(Service):
    """It saves nothing, so a restart empties it."""

    def __init__(self):
        self.port, self.process = free_port(), None
        self.url = f"redis://127.0.0.1:{self.port}/0"

    def start(self):
        command = ["redis-server", "--bind", "127.0.0.1", "--port", str(self.port), "--save", ""]
        self.process = subprocess.Popen(command, stdout=subprocess.DEVNULL, cwd=tempfile.gettempdir())
        until(lambda: is_listening(self.port), what="Redis")

    def stop(self):
        if self.process:
            self.process.kill()
            self.process.wait()


class Smtp(Service):
    def __init__(self):
        self.port, self.controller = free_port(), None
        self.url = f"smtp://127.0.0.1:{self.port}"
        self.messages = []

    async def handle_DATA(self, server, session, envelope):
        self.messages.append(email.message_from_bytes(envelope.content, policy=email.policy.default))
        return "250 OK"

    def start(self):
        self.controller = Controller(self, hostname="127.0.0.1", port=self.port, server_hostname="localhost")
        self.controller.start()

    def stop(self):
        if self.controller:
            self.controller.stop()
            self.controller = None
