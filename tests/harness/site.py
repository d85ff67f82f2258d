"""A real spotweb, driven as its users would: by its commands and over HTTP."""

import os
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import httpx
import psutil

from tests.harness.services import free_port, is_listening, until

PASSWORD = "correct horse battery"
ROOT = Path(__file__).parents[2]


class Site:
    """Keyword arguments are settings: `DATABASE_URL="…"` sets SPOTWEB_DATABASE_URL."""

    def __init__(self, folder, program=(sys.executable, "-m", "spotweb"), **settings):
        self.folder, self.program, self.port = Path(folder), list(program), free_port()
        self.data, self.url = self.folder / "data", f"http://127.0.0.1:{self.port}"
        self.folder.mkdir(parents=True, exist_ok=True)
        self.environment = {name: value for name, value in os.environ.items() if not name.startswith("SPOTWEB_")}
        self.environment |= {"SPOTWEB_DATA_DIR": str(self.data), "SPOTWEB_BASE_URL": self.url}
        self.environment |= {f"SPOTWEB_{name}": str(value) for name, value in settings.items()}
        self.processes, self.clients = [], []

    def __enter__(self):
        return self

    def __exit__(self, error_type, *error):
        self.close()
        if error_type:
            print(self.log())

    def run(self, *arguments, stdin=None, check=True):
        """A command, to its end."""
        command = [*self.program, *map(str, arguments)]
        done = subprocess.run(
            command, input=stdin, env=self.environment, cwd=self.folder, capture_output=True, text=True
        )
        assert not check or done.returncode == 0, done.stderr
        return done

    def spawn(self, *arguments):
        """A command that keeps running. Its output goes to `log()`."""
        with (self.folder / "log").open("ab") as log:
            command = [*self.program, *map(str, arguments)]
            process = subprocess.Popen(command, env=self.environment, cwd=self.folder, stdout=log, stderr=log)
        self.processes.append(process)
        return process

    def serve(self, command="up", *arguments, port=None):
        """Spawn `up` or `web`, and wait until it answers."""
        port = port or self.port
        process = self.spawn(command, "--port", port, *arguments)

        def answers():
            assert process.poll() is None, self.log()
            with suppress(httpx.TransportError):
                return is_listening(port) and httpx.get(f"http://127.0.0.1:{port}/livez", trust_env=False).is_success

        until(answers, 60, command)
        return process

    def apply(self, inventory):
        (self.folder / "inventory.toml").write_text(inventory)
        return self.run("apply", "inventory.toml")

    def token(self, email="owner@example.com", project="acme", role="owner", staff=None):
        """Make a user, whose password is `PASSWORD`, and return a token of theirs."""
        scope = [] if staff else ["--project", project]
        rights = ["--staff", staff] if staff else ["--role", role]
        self.run("adduser", email, *scope, *rights, "--password-stdin", stdin=PASSWORD)
        return self.run("token", email, *scope).stdout.strip()

    def api(self, token, port=None):
        base = f"http://127.0.0.1:{port or self.port}/api/v2"
        client = httpx.Client(base_url=base, headers={"Authorization": f"Bearer {token}"}, trust_env=False, timeout=30)
        self.clients.append(client)
        return client

    def signed_in(self, email):
        """A client with a browser's session."""
        browser = httpx.Client(base_url=self.url, trust_env=False, timeout=60)
        self.clients.append(browser)
        token = browser.get("/accounts/login/").cookies["csrftoken"]
        browser.post("/accounts/login/", data={"login": email, "password": PASSWORD, "csrfmiddlewaretoken": token})
        return browser

    def disk(self, server_id):
        """A process guest's working folder, or None."""
        return next(self.data.glob(f"guests/*/{server_id}/disk"), None)

    def guests(self):
        """The living processes of this site's guests."""
        everyone = psutil.process_iter(["cwd", "status"])
        return [
            process
            for process in everyone
            if (process.info["cwd"] or "").startswith(str(self.data.resolve() / "guests"))
            and process.info["status"] != psutil.STATUS_ZOMBIE
        ]

    def log(self):
        return (self.folder / "log").read_text() if (self.folder / "log").exists() else ""

    def close(self):
        for client in self.clients:
            client.close()
        for process in self.processes:
            process.kill()
            process.wait()
        for guest in self.guests():
            with suppress(psutil.NoSuchProcess):
                guest.send_signal(signal.SIGKILL)
