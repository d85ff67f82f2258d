"""Schemathesis, seeded, against the OpenAPI document of a running spotweb."""

import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import pytest

from tests.harness.services import Postgres
from tests.harness.site import Site

CHECKS = "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance"
INVENTORY = """
pools = [{ name = "main" }]
hosts = [{ name = "web", pool = "main", driver = "simulated", vcpus = 500, memory_mib = 512000 }]
plans = [{ name = "small", vcpus = 1, memory_mib = 1024, hourly_price = 1, spot_hourly_price = 0.3 }]
images = [{ name = "debian" }]
"""
#: Half of the time the fuzzer uses these, and so gets past "there is no such thing".
CONFIG = """
[dictionaries]
names = {{ values = {names} }}
plans = {{ values = ["small"] }}
images = {{ values = ["debian"] }}
[parameters]
"path.name" = {{ dictionary = "names", probability = 0.7 }}
"body.plan" = {{ dictionary = "plans", probability = 0.7 }}
"body.image" = {{ dictionary = "images", probability = 0.7 }}
"query.wait" = 0
"""
TEMPLATE = {"plan": "small", "image": "debian", "availability": {"class": "spot"}}


@pytest.mark.parametrize(("who", "database"), [("owner", "postgres"), ("operator", "sqlite")])
def test_no_request_gets_a_500_or_a_reply_outside_the_schema(tmp_path, who, database):
    with ExitStack() as stack:
        settings = {"DATABASE_URL": stack.enter_context(Postgres()).new_database()} if database != "sqlite" else {}
        site = stack.enter_context(Site(tmp_path, **settings))
        site.run("migrate")
        site.apply(INVENTORY)
        tokens = {"owner": site.token(), "operator": site.token("operator@example.com", staff="operator")}
        site.serve()
        owner = site.api(tokens["owner"])
        servers = [owner.post("/servers", json=TEMPLATE | {"name": name}).json()["id"] for name in ("web", "a", "b")]
        assert owner.post("/groups", json={"name": "web", "size": 2, "template": TEMPLATE}).status_code == 201
        reclaim = site.api(tokens["operator"]).post("/reclaims", json={"servers": servers[2:], "reason": "x"}).json()
        (tmp_path / "schemathesis.toml").write_text(CONFIG.format(names=["web", *servers, reclaim["id"]]))

        options = {
            "--header": f"Authorization: Bearer {tokens[who]}",
            "--checks": CHECKS,
            "--phases": "coverage,fuzzing",
            "--seed": "1",
            "--max-examples": "12",
            "--generation-database": "none",
            # A stream never ends, and a made-up webhook URL would be looked up and called.
            "--exclude-path-regex": "/events/stream|/webhooks$",
        }
        command = [Path(sys.executable).with_name("schemathesis"), "run", f"{site.url}/api/v2/schema"]
        done = subprocess.run(
            [*command, *(f"{key}={value}" for key, value in options.items())],
            cwd=tmp_path,
            capture_output=True,
            text=True,
        )

        assert done.returncode == 0, done.stdout[-12000:] + done.stderr
        assert "Traceback" not in site.log()
