"""Each reads the metadata URL that a real guest was given."""

import builtins
import importlib
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime
from email.utils import parsedate_to_datetime

import botocore.session
import botocore.utils
import httpx
import pytest
from google.auth.transport.requests import Request

from tests.harness.services import until


def deadline(status):
    return datetime.fromisoformat(status["terminate_at"]).replace(microsecond=0)


def await_proof(cloud, server_id):
    def seen():
        return cloud.owner.get(f"servers/{server_id}/runs").json()["results"][0]["proof"]["guest_saw_at"]

    until(seen, what="the proof that the guest saw its notice")


def ec2_metadata_at(url):
    """The module's own client. Importing builds it, so `service_url` is fixed on its class before that."""

    def build_class(*arguments, **options):
        built = builtins.__build_class__(*arguments, **options)
        if built.__name__ == "EC2Metadata":
            built.service_url = property(lambda self: f"{url}/latest/", lambda self, default: None)
        return built

    spec = importlib.util.find_spec("ec2_metadata")
    module = importlib.util.module_from_spec(spec)
    module.__builtins__ = vars(builtins) | {"__build_class__": build_class}
    spec.loader.exec_module(module)
    return module.ec2_metadata


@pytest.mark.parametrize("policy, action", [("stop", "stop"), ("delete", "terminate")])
def test_ec2_metadata(cloud, policy, action):
    server_id, url = cloud.boot(policy)
    client = ec2_metadata_at(url)
    cloud.assert_is_ours(client.service_url, client.metadata_url, client.dynamic_url, client.userdata_url)

    assert (client.instance_id, client.instance_type, client.instance_life_cycle) == (server_id, "small", "spot")
    assert (client.region, client.private_hostname) == ("main", cloud.server(server_id)["name"])
    assert client.spot_instance_action is None
    status = cloud.reclaim(server_id)
    notice = client.spot_instance_action
    assert (notice.action, notice.time) == (action, deadline(status))
    await_proof(cloud, server_id)
    cloud.delete(server_id, url)


def test_botocore(cloud, monkeypatch):
    server_id, url = cloud.boot()
    monkeypatch.setenv("AWS_EC2_METADATA_SERVICE_ENDPOINT", url)
    endpoint = botocore.session.Session().get_config_variable("ec2_metadata_service_endpoint")
    cloud.assert_is_ours(endpoint)
    config = {"ec2_metadata_service_endpoint": endpoint, "ec2_metadata_v1_disabled": True}
    fetcher = botocore.utils.InstanceMetadataRegionFetcher(timeout=10, env={}, config=config)
    cloud.assert_is_ours(fetcher.get_base_url())
    token = fetcher._fetch_metadata_token()

    def read(path):
        return fetcher._get_request(f"latest/meta-data/{path}", lambda reply: False, token)

    assert fetcher.retrieve_region() == "main"
    assert read("spot/termination-time").status_code == 404
    status = cloud.reclaim(server_id)
    assert datetime.fromisoformat(read("spot/termination-time").text) == deadline(status)
    assert read("events/maintenance/scheduled").text == "[]"
    cloud.delete(server_id, url)


def test_google_auth(cloud, monkeypatch):
    server_id, url = cloud.boot()
    for name in "GCE_METADATA_HOST", "GCE_METADATA_IP":
        monkeypatch.setenv(name, url.removeprefix("http://"))
    metadata = importlib.reload(importlib.import_module("google.auth.compute_engine._metadata"))  # it reads them once
    use_mtls = metadata._mtls.should_use_mds_mtls()
    cloud.assert_is_ours(metadata._get_metadata_root(use_mtls), metadata._get_metadata_ip_root(use_mtls))

    def preempted(**params):
        return metadata.get(Request(), "instance/preempted", params=params, timeout=30, retry_count=1)

    assert metadata.ping(Request()) and preempted() == "FALSE"
    with ThreadPoolExecutor() as threads:
        waiting, began = threads.submit(preempted, wait_for_change="true"), time.monotonic()
        assert preempted(wait_for_change="true", timeout_sec="1") == "FALSE"
        assert time.monotonic() - began > 0.9 and not waiting.done()
        cloud.reclaim(server_id)
        assert waiting.result() == "TRUE"
    await_proof(cloud, server_id)
    cloud.delete(server_id, url)


def test_azure_s_documented_requests(cloud):
    server_id, url = cloud.boot()
    cloud.assert_is_ours(url)
    with httpx.Client(
        base_url=url, headers={"Metadata": "true"}, params={"api-version": "2020-07-01"}, timeout=30
    ) as imds:
        assert imds.get("metadata/scheduledevents").json() == {"DocumentIncarnation": 1, "Events": []}
        status = cloud.reclaim(server_id)
        [event] = imds.get("metadata/scheduledevents").json()["Events"]
        assert (event["EventType"], parsedate_to_datetime(event["NotBefore"])) == ("Preempt", deadline(status))
        assert event["Resources"] == [imds.get("metadata/instance/compute/name", params={"format": "text"}).text]

        approval = f'{{"StartRequests": [{{"EventId": "{event["EventId"]}"}}]}}'
        assert imds.post("metadata/scheduledevents", content=approval, headers={"Metadata": ""}).status_code == 400
        assert imds.post("metadata/scheduledevents", content=approval).status_code == 200
        cloud.await_state(server_id, "stopped")  # ten minutes early
        assert imds.get("metadata/scheduledevents").json() == {"DocumentIncarnation": 4, "Events": []}
    cloud.delete(server_id, url)


def test_only_a_metadata_secret_opens_the_url(cloud):
    cloud.assert_is_ours(cloud.site.url)
    for secret in cloud.token, "spm_unknown":
        assert httpx.get(f"{cloud.site.url}/meta/{secret}/latest/meta-data/instance-id").status_code == 401
