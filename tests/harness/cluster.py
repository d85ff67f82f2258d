"""spotweb as in production, on loopback: PostgreSQL, Redis, SMTP, and `web`, `clock` and `worker` processes."""

import io
from contextlib import ExitStack, contextmanager

import psycopg
from psycopg.rows import namedtuple_row

from tests.harness.services import Postgres, Redis, Smtp, free_port, is_listening, until
from tests.harness.site import Site

GREETINGS = {"clock": "The clock is running.", "worker": "The worker is running"}
# One process instead of six.
SET_UP = """
from django.core.management import call_command as run
run("migrate", verbosity=0, skip_checks=True)
run("apply", "inventory.toml")
run("adduser", "owner@example.com", "--project", "acme")
run("adduser", "operator@example.com", "--staff", "operator")
run("token", "owner@example.com", "--project", "acme")
run("token", "operator@example.com")
"""


def set_up(site, inventory):
    """Migrate, apply the inventory, and return the tokens of acme's owner and of an operator."""
    (site.folder / "inventory.toml").write_text(inventory)
    return site.run("shell", "--no-imports", "-c", SET_UP).stdout.split()[-2:]


@contextmanager
def production(folder, inventory, **settings):
    with ExitStack() as stack:
        postgres, redis, smtp = (stack.enter_context(service()) for service in (Postgres, Redis, Smtp))
        urls = {"DATABASE_URL": postgres.new_database(), "BROKER_URL": redis.url, "EMAIL_URL": smtp.url}
        site = Site(folder, LOG_FORMAT="json", WEBHOOK_ALLOWED_NETWORKS="127.0.0.1/32", **urls, **settings)
        stack.callback(site.close)
        yield Cluster(site, postgres, redis, smtp, *set_up(site, inventory))


class Cluster:
    """A process is named by its command and a number, such as ("worker", 0)."""

    def __init__(self, site, postgres, redis, smtp, owner_token, operator_token):
        self.site, self.postgres, self.redis, self.smtp = site, postgres, redis, smtp
        self.owner_token, self.operator_token = owner_token, operator_token
        self.ports = [site.port, free_port()]
        self.processes = {}

    def start(self, *names):
        """Returns when each has said that it runs."""
        with (self.site.folder / "log").open("a+") as log:
            written = io.StringIO()
            for command, number in names:
                arguments = ["--port", self.ports[number]] if command == "web" else []
                self.processes[command, number] = self.site.spawn(command, *arguments)

            def running():
                written.write(log.read())
                assert all(self.processes[name].poll() is None for name in names), written.getvalue()
                commands = [command for command, _ in names]
                greeted = all(written.getvalue().count(text) >= commands.count(key) for key, text in GREETINGS.items())
                return greeted and all(is_listening(self.ports[n]) for command, n in names if command == "web")

            until(running, 120, f"{names} to start")

    def kill(self, *names):
        for name in names:
            self.processes[name].kill()
        for name in names:
            self.processes.pop(name).wait()

    def rows(self, query, parameters=None):
        url = self.site.environment["SPOTWEB_DATABASE_URL"]
        with psycopg.connect(url, row_factory=namedtuple_row) as connection:
            return connection.execute(query, parameters).fetchall()
