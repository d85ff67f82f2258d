import pytest
from ibm_cloud_sdk_core import ApiException
from ibm_cloud_sdk_core.authenticators import BearerTokenAuthenticator
from ibm_vpc import VpcV1, vpc_v1

from tests.harness.services import until

SPOT = {
    "profile": {"name": "small"},
    "image": {"id": "idle"},
    "zone": {"name": "quick"},
    "availability": {"class": "spot"},
}


@pytest.fixture
def vpc(cloud, monkeypatch):
    url = f"{cloud.site.url}/ibm/v1"
    monkeypatch.setattr(VpcV1, "DEFAULT_SERVICE_URL", url)  # so that it does not point at IBM even for a moment
    client = VpcV1(authenticator=BearerTokenAuthenticator(cloud.token))
    client.set_service_url(url)
    cloud.assert_is_ours(client.service_url)
    return client


def await_status(vpc, instance_id, status):
    """404 stands for an instance that is gone."""

    def current():
        try:
            return vpc.get_instance(instance_id).get_result()["status"]
        except ApiException as error:
            return error.status_code

    until(lambda: current() == status, what=status)


def test_an_instance_is_preempted_under_each_policy(cloud, vpc):
    prototype = vpc_v1.InstancePrototypeInstanceByImageInstanceByImageInstanceByNetworkInterface(
        name="typed",
        image=vpc_v1.ImageIdentityById("idle"),
        zone=vpc_v1.ZoneIdentityByName("quick"),
        profile=vpc_v1.InstanceProfileIdentityByName("small"),
        primary_network_interface=vpc_v1.NetworkInterfacePrototype(vpc_v1.SubnetIdentityById("quick")),
        availability=vpc_v1.InstanceAvailabilityPrototype(class_="spot"),
    )
    instance_id = vpc.create_instance(prototype).get_result()["id"]
    await_status(vpc, instance_id, "running")
    cloud.reclaim(instance_id)
    await_status(vpc, instance_id, "stopped")
    stopped = vpc.get_instance(instance_id)
    assert [reason["code"] for reason in stopped.get_result()["status_reasons"]] == ["stopped_by_preemption"]

    patch = vpc_v1.InstancePatch(availability_policy=vpc_v1.InstanceAvailabilityPolicyPatch(preemption="delete"))
    vpc.update_instance(instance_id, patch, if_match=stopped.get_headers()["ETag"])
    action = vpc.create_instance_action(instance_id, "start").get_result()
    assert vpc_v1.InstanceAction.from_dict(action).type == "start"
    await_status(vpc, instance_id, "running")
    cloud.reclaim(instance_id)
    await_status(vpc, instance_id, 404)


def test_instances_are_listed_stopped_converted_and_deleted(vpc):
    def listed(availability_class):
        pager = vpc_v1.InstancesPager(client=vpc, limit=1, availability_class=availability_class)
        return [instance["id"] for instance in pager.get_all() if instance["id"] in ids]

    ids = [vpc.create_instance(SPOT).get_result()["id"] for _ in range(2)]
    assert listed("spot") == ids
    vpc.create_instance_action(ids[0], "stop")
    await_status(vpc, ids[0], "stopped")
    vpc.update_instance(ids[0], {"availability": {"class": "standard"}})
    assert (listed("standard"), listed("spot")) == (ids[:1], ids[1:])
    for instance_id in ids:
        vpc.delete_instance(instance_id)
        await_status(vpc, instance_id, 404)


def test_refusals_become_the_client_s_exceptions(vpc):
    with pytest.raises(ApiException, match="/ibm/v1/volumes is not supported"):
        vpc.list_volumes()
    with pytest.raises(ApiException, match='"enable_secure_boot" is not supported'):
        vpc.create_instance(SPOT | {"enable_secure_boot": True})
    with pytest.raises(ApiException, match='no plan named "bx2-2x8"'):
        vpc.create_instance(SPOT | {"profile": {"name": "bx2-2x8"}})
