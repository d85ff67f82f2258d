"""spotweb installed outside the checkout, with only the dependencies that it declares."""

import re
import subprocess
import sys

import httpx
import pytest

from tests.harness.services import until
from tests.harness.site import ROOT, Site


def wheel(folder):
    subprocess.run(
        [sys.executable, "-m", "build", "--wheel", "--outdir", folder, ROOT], check=True, capture_output=True
    )
    return next(folder.glob("*.whl"))


def git_url(folder):
    return f"git+{ROOT.as_uri()}"


@pytest.fixture(scope="module")
def programs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("venv")
    subprocess.run([sys.executable, "-m", "venv", folder], check=True)
    return folder / "bin"


@pytest.mark.parametrize("source", [wheel, git_url])
def test_it_serves_styled_translated_pages_and_preempts_a_server(programs, tmp_path, source):
    pip = [programs / "pip", "--quiet", "--disable-pip-version-check"]
    subprocess.run([*pip, "uninstall", "--yes", "spotweb"], check=True, capture_output=True)
    subprocess.run([*pip, "install", "--constraint", ROOT / "constraints.txt", source(tmp_path)], check=True)

    with Site(tmp_path, [programs / "spotweb"]) as site, httpx.Client(base_url=site.url, trust_env=False) as browser:
        site.serve("up")
        page = browser.get("/", follow_redirects=True, headers={"Accept-Language": "it"}).text
        assets = re.findall(r'(?:href|src)="(/static/[^"#]+)', page)
        assert any("tabler" in asset for asset in assets)
        for path in [*assets, "/agent/spotweb-agent", "/agent/spotweb-agent.service", "/api/v2/docs"]:
            assert browser.get(path).status_code == 200, path
        assert "Password dimenticata" in page
        subprocess.run([programs / "spotweb-agent", "--help"], check=True, capture_output=True)

        api = site.api(site.token())
        body = {"name": "job", "plan": "small", "image": "trainer", "pool": "rapid", "availability": {"class": "spot"}}
        api.post("/servers", json=body).raise_for_status()
        until(site.guests, what="the guest")
        api.post("/servers/job/drill").raise_for_status()
        until(lambda: api.get("/servers/job").json()["state"] == "stopped", what="the preemption")
        assert api.get("/servers/job/spot-status").json()["cause"] == "drill"
        assert site.guests() == []
