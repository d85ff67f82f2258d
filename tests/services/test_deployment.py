"""`up` behind the example nginx, with TLS; a full disk; and the other files in deploy/."""

import resource
import shutil
import sqlite3
import ssl
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path
from types import SimpleNamespace

import httpx
import psutil
import pytest

from tests.harness.cluster import set_up
from tests.harness.services import free_port, is_listening, until
from tests.harness.site import ROOT, Site

DEPLOY = ROOT / "deploy"
INVENTORY = """
pools = [{ name = "main", notice_seconds = 2, grace_seconds = 1 }]
hosts = [{ name = "node-1", pool = "main", driver = "process", vcpus = 16, memory_mib = 16 }]
plans = [{ name = "small", vcpus = 1, memory_mib = 1, hourly_price = "0.04", spot_hourly_price = "0.01" }]
images = [{ name = "sleeper", command = ["sleep", "600"] }]
"""
SPOT = {"plan": "small", "image": "sleeper", "availability": {"class": "spot"}}
CERTIFY = (
    "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 1 -subj /CN=127.0.0.1"
    " -addext subjectAltName=IP:127.0.0.1 -keyout privkey.pem -out fullchain.pem"
)


@pytest.fixture(scope="module")
def proxied(tmp_path_factory):
    folder, https, http = tmp_path_factory.mktemp("nginx"), free_port(), free_port()
    url = f"https://127.0.0.1:{https}"
    with Site(folder, BASE_URL=url) as site:
        subprocess.run(CERTIFY.split(), cwd=folder, check=True, capture_output=True)
        example = (DEPLOY / "nginx.conf").read_text()
        for theirs, ours in {
            "127.0.0.1:8000": f"127.0.0.1:{site.port}",
            "listen 80": f"listen 127.0.0.1:{http}",
            "listen 443": f"listen 127.0.0.1:{https}",
            "/etc/ssl/spotweb": str(folder),
            "/var/log/nginx": str(folder),
        }.items():
            example = example.replace(theirs, ours)
        scratch = "".join(f"{kind}_temp_path tmp;" for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi"))
        whole = f"daemon off; master_process off; pid pid; events {{}} http {{ access_log off; {scratch}\n{example} }}"
        (folder / "nginx.conf").write_text(whole)
        nginx = [shutil.which("nginx") or "/usr/sbin/nginx", "-p", folder, "-c", "nginx.conf", "-e", "main.log"]
        site.processes.append(subprocess.Popen(nginx))
        tokens, up = set_up(site, INVENTORY), site.serve("up")
        until(lambda: is_listening(https))

        trust = ssl.create_default_context(cafile=folder / "fullchain.pem")
        anyone, owner, operator = clients = [
            httpx.Client(base_url=base, headers=headers, verify=trust, trust_env=False, timeout=30)
            for base, headers in [(url, {})] + [(f"{url}/api/v2", {"Authorization": f"Bearer {t}"}) for t in tokens]
        ]
        site.clients += clients
        yield SimpleNamespace(site=site, up=up, url=url, http=http, anyone=anyone, owner=owner, operator=operator)
        print(site.log())


def running(proxied):
    """A new server's id, and its guest's environment."""
    server = proxied.owner.post("servers", json=SPOT).raise_for_status().json()["id"]
    until(lambda: proxied.owner.get(f"servers/{server}").json()["state"] == "running")
    return server, next(guest.environ() for guest in proxied.site.guests() if server in guest.cwd())


def reclaim(proxied, server):
    return proxied.operator.post("reclaims", json={"servers": [server], "reason": "test"})


def test_the_deployment_checks_are_clean(proxied):
    assert "no issues" in proxied.site.run("check", "--deploy", "--fail-level", "WARNING").stdout


def test_forms_and_links_work_over_https(proxied):
    page = proxied.anyone.get("/", follow_redirects=True)
    assert str(page.url).startswith(f"{proxied.url}/accounts/login/")
    assert "max-age" in page.headers["Strict-Transport-Security"]
    form = {
        "login": "owner@example.com",
        "password": "wrong",
        "csrfmiddlewaretoken": proxied.anyone.cookies["csrftoken"],
    }
    assert "not correct" in proxied.anyone.post(page.url, data=form, headers={"Origin": proxied.url}).text
    assert all(cookie.secure for cookie in proxied.anyone.cookies.jar)
    assert proxied.operator.get("events?limit=1").json()["next"].startswith(proxied.url)
    assert proxied.owner.post("servers", content=b" " * 1_500_000).json()["code"] == "too_large"


def test_a_long_poll_and_a_stream_pass_through_at_once(proxied):
    server, _ = running(proxied)
    with ThreadPoolExecutor() as pool, proxied.owner.stream("GET", "events/stream") as stream:
        held = pool.submit(proxied.owner.get, f"servers/{server}/spot-status?wait=25")
        reclaim(proxied, server).raise_for_status()
        assert any("spot.notice" in line for line in stream.iter_lines())
        assert held.result().json()["status"] == "terminating"


def test_a_full_disk_gives_503s_harms_no_guest_and_is_recovered_from(proxied):
    (server, guest), process = running(proxied), psutil.Process(proxied.up.pid)
    terminate_at = time.monotonic() + 2
    reclaim(proxied, server).raise_for_status()
    limits = process.rlimit(resource.RLIMIT_FSIZE)
    process.rlimit(resource.RLIMIT_FSIZE, (0, limits[1]))
    try:
        refused = proxied.owner.post("servers", json=SPOT)
        assert (refused.status_code, refused.headers["Retry-After"]) == (503, "1")
        assert "disk is full" in refused.json()["message"]
        time.sleep(max(0, terminate_at + 0.5 - time.monotonic()))
        as_guest = {"Authorization": f"Bearer {guest['SPOTWEB_TOKEN']}"}
        assert proxied.anyone.get(f"/api/v2/servers/{server}/spot-status", headers=as_guest).json()["terminate_at"]
        assert proxied.anyone.get("/livez").is_success
    finally:
        process.rlimit(resource.RLIMIT_FSIZE, limits)
    until(lambda: proxied.owner.get(f"servers/{server}").json()["state"] == "stopped")
    assert running(proxied)


def test_no_log_holds_a_secret_even_when_spotweb_is_down(proxied):
    _, guest = running(proxied)
    secret = guest["SPOTWEB_METADATA_URL"].rpartition("/")[2]
    paths = [f"/meta/{secret}/latest/meta-data/instance-id", f"//meta//{secret}", f"/invitations/{secret}"]
    paths += [f"/accounts/password/reset/key/{secret}/", f"/accounts/login/?next=/invitations/{secret}"]
    assert proxied.anyone.get(paths[0]).is_success
    assert proxied.anyone.get(f"http://127.0.0.1:{proxied.http}{paths[0]}").status_code == 308
    proxied.up.terminate()
    assert proxied.up.wait(20) == 0
    for path in paths:
        assert proxied.anyone.get(proxied.url + path, headers={"Referer": proxied.url + paths[2]}).status_code == 502

    folder = proxied.site.folder
    until(lambda: (folder / "spotweb.log").read_text().count(" 502 ") == len(paths))
    logs = proxied.site.log() + "".join(path.read_text() for path in folder.glob("*.log"))
    assert '"/meta/[hidden]/latest/meta-data/instance-id" 200' in logs
    assert secret not in logs


def test_up_makes_the_same_tables_as_the_migrations(proxied, tmp_path):
    with Site(tmp_path) as fresh:
        fresh.serve("up")
        assert tables(fresh) == tables(proxied.site)


def tables(site):
    queries = [
        'SELECT m.name, c.name, c.type, c."notnull", c.pk FROM sqlite_master m, pragma_table_info(m.name) c',
        'SELECT m.name, k."from", k."table" FROM sqlite_master m, pragma_foreign_key_list(m.name) k',
        """SELECT m.name, i."unique", i.partial, (SELECT group_concat(name) FROM pragma_index_info(i.name))
           FROM sqlite_master m, pragma_index_list(m.name) i""",
        "SELECT app, name FROM django_migrations",
    ]
    with closing(sqlite3.connect(site.data / "spotweb.sqlite3")) as database:
        return {row for query in queries for row in database.execute(query)}


def test_systemd_accepts_the_units_and_leaves_guests_running(tmp_path):
    for unit in (DEPLOY / "systemd").iterdir():
        text = unit.read_text()
        assert ("KillMode=process" in text) == any(f"spotweb {command}" in text for command in ("worker", "up"))
        (tmp_path / unit.name).write_text(text.replace("/opt/spotweb/bin", str(Path(sys.executable).parent)))
    verified = subprocess.run(["systemd-analyze", "verify", *tmp_path.iterdir()], capture_output=True, text=True)
    assert (verified.returncode, [line for line in verified.stderr.splitlines() if "spotweb" in line]) == (0, [])
