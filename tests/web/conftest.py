import html
import re
from datetime import timedelta

import pytest
from django.utils.html import strip_tags

from spotweb.accounts.access import PLATFORM
from spotweb.accounts.models import Project
from spotweb.fleet.models import Image, Plan, Pool
from spotweb.reclaim import admission


class Reader:
    """Someone signed in to the dashboard. Paths without a leading slash are within the project `acme`."""

    def __init__(self, world, role, project="acme"):
        self.world, self.client = world, world.browser(role, project)

    def get(self, path, **headers):
        return self.client.get(self._url(path), headers=headers)

    def post(self, path, data=None, **headers):
        self.world.now += timedelta(milliseconds=1)  # ids sort by time
        return self.client.post(self._url(path), data or {}, headers=headers)

    def text(self, path, **headers):
        reply = self.get(path, **headers)
        assert reply.status_code == 200
        return self.words(reply)

    def words(self, reply):
        """What the page itself says, without its frame."""
        main = re.search(r"<main.*</main>", source := reply.content.decode(), re.DOTALL)
        return " ".join(html.unescape(strip_tags((main[0] if main else source).replace("<", " <"))).split())

    def names(self, query=""):
        return [row["server"].name for row in self.get(f"servers?{query}").context["rows"]]

    def _url(self, path):
        return path if path.startswith("/") else f"/p/acme/{path}"


@pytest.fixture
def reader(world):
    return lambda role, project="acme": Reader(world, role, project)


@pytest.fixture
def simulated(world):
    """Makes that many running spot servers at once."""

    def create(count):
        choices = Plan.objects.get(name="small"), Image.objects.get(name="debian"), Pool.objects.get(name="sim")
        world.now += timedelta(seconds=1)
        ids = admission.create(
            Project.objects.get(name="acme").pk, admission.Wish(*choices, spot=True), PLATFORM, count=count
        )
        world.settle()
        return ids

    return create


@pytest.fixture
def owner(reader):
    return reader("owner")
