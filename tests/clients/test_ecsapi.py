import pytest
from ecsapi import Api, ServerCreateRequest
from ecsapi.errors import ClientError, NotFoundError, PlanNotAvailableError, UnauthorizedError


def connect(cloud, token):
    api = Api(token, host="127.0.0.1", port=cloud.site.port, protocol="http", prefix="ecs")
    cloud.assert_is_ours(api._Api__generate_base_url())
    return api


@pytest.fixture
def api(cloud):
    return connect(cloud, cloud.token)


def finish(api, action):
    return api.watch_action(action, fetch_every=0.05, max_retry=400)


def test_a_spot_server_is_created_evicted_powered_on_and_deleted(cloud, api):
    spot, created = api.create_server(ServerCreateRequest(plan="whole-spot", image="idle", location="quick"))
    finish(api, created)
    assert (api.fetch_server(spot.name).status, api.fetch_server_status(spot.name)) == ("Booted", "RUNNING")
    assert api.update_server(spot.name, notes="node 1", group="nogroup").notes == "node 1"
    assert spot.name in [server.name for server in api.fetch_servers()]
    with pytest.raises(PlanNotAvailableError):
        api.create_server(ServerCreateRequest(plan="small-spot", image="idle", location="quick"))

    standard, created = api.create_server(ServerCreateRequest(plan="small", image="idle", location="quick"))
    finish(api, created)
    assert (api.fetch_server_status(spot.name), cloud.server(spot.name)["spot"]["cause"]) == ("SHUTOFF", "reclaim")
    finish(api, api.delete_server(standard.name))

    finish(api, api.turn_on_server(spot.name))
    assert api.fetch_server_status(spot.name) == "RUNNING"
    finish(api, api.turn_off_server(spot.name))
    assert api.fetch_server_status(spot.name) == "SHUTOFF"
    finish(api, api.delete_server(spot.name))
    assert api.fetch_server(spot.name).status == "Deleted"
    assert spot.name not in [server.name for server in api.fetch_servers()]
    actions, total = api.fetch_actions(resource=spot.name)
    assert [action.type for action in actions] == ["delete_server", "power_off", "power_on", "create_server"]
    assert total == 4


def test_the_catalogue_parses(api):
    prices = {plan.name: plan.hourly_price for plan in api.fetch_plans()}
    assert prices == {"small": 0.04, "small-spot": 0.012, "whole": 0.32, "whole-spot": 0.096}
    assert (
        [region.location for region in api.fetch_regions()] == api.fetch_regions_available("small") == ["main", "quick"]
    )
    assert [image.name for image in api.fetch_images_basics() + api.fetch_images_cloud()] == ["idle", "idle"]


def test_refusals_become_the_client_s_exceptions(cloud, api):
    with pytest.raises(UnauthorizedError):
        connect(cloud, "wrong").fetch_servers()
    with pytest.raises(NotFoundError, match="no such server"):
        api.fetch_server("nobody")
    with pytest.raises(NotFoundError, match="not supported"):
        api.fetch_templates()
    with pytest.raises(ClientError, match=r"password.* is not supported"):
        api.create_server(ServerCreateRequest(plan="small", image="idle", location="main", password="x"))
