"""Each vendor's requests, as its clients send them."""

from datetime import timedelta
from urllib.parse import parse_qsl

import orjson
from django.test import Client

from spotweb.compat.metadata import answer
from spotweb.wire import metadata

#: Shared, because each new one loads the middleware again. These APIs set no cookies.
CLIENT = Client(enforce_csrf_checks=True)
KEY = "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIGb7tEXAMPLEEXAMPLEEXAMPLEEXAMPLEEXAMPLE0 test"


class Caller:
    def __init__(self, world, token):
        self.world, self.headers = world, self.credentials(token) if token else {}

    def __call__(self, method, path, body=None, **headers):
        if method != "GET":
            self.world.now += timedelta(milliseconds=1)  # ids sort by time
        data = b"" if body is None else body if isinstance(body, bytes) else orjson.dumps(body)
        return CLIENT.generic(method, self.url(path), data, "application/json", headers=self.headers | headers)

    def get(self, path):
        reply = self("GET", path)
        assert reply.status_code == 200, reply.json()
        return reply.json()

    def create(self, settle=True, **fields):
        reply = self("POST", self.collection, self.new | fields)
        assert reply.status_code == self.created, reply.json()
        if settle:
            self.world.settle()
        return reply.json()


class Ecs(Caller):
    collection, created = "servers", 200
    new = {"plan": "small-spot", "image": "debian", "location": "main"}

    def credentials(self, token):
        return {"X-APITOKEN": token}

    def url(self, path):
        return f"/ecs/v2/{path}"

    def refusal(self, reply):
        """The status, code and message of an error, which must be in the vendor's shape."""
        body = reply.json()
        assert body["status"] in ("error", "not_found") and body["error_code"] == reply.status_code
        return reply.status_code, body["code"], body["message"]


class Ibm(Caller):
    collection, created = "instances", 201
    new = {
        "profile": {"name": "small"},
        "image": {"id": "debian"},
        "zone": {"name": "main"},
        "availability": {"class": "spot"},
    }

    def credentials(self, token):
        return {"Authorization": f"Bearer {token}"}

    def url(self, path):
        return f"/ibm/v1/{path}{'&' if '?' in path else '?'}version=2026-10-06&generation=2"

    def refusal(self, reply):
        [problem] = reply.json()["errors"]
        assert reply.json()["trace"]
        return reply.status_code, problem["code"], problem["message"]


class Inside:
    """Asks as the lane does for a guest's request. tests/clients goes through the lane itself."""

    def __init__(self, world, server_id):
        self.id = server_id
        self.secret = world.guest(server_id).boot.environment["SPOTWEB_METADATA_URL"].rpartition("/")[2]

    def __call__(self, target, headers=None, method="GET"):
        path, _, query = target.partition("?")
        return answer(metadata.Request(method, self.secret, path, dict(parse_qsl(query)), headers or {}), self.guest())

    def guest(self):
        return metadata.guest(self.id)
