import random
from urllib.parse import quote

from spotweb.support.site import site
from tests.support.console import every_path, words

ODD = ["", " ", "\0", "-1", "0", "9" * 30, "1e999", "٣", "%", "💥", "<b>", "a" * 5000, "srv_x", "a@b", "true", "1,2"]


def test_odd_filters_and_ids_get_an_answer_and_never_an_error(operator, made):
    chance = random.Random(1)
    for admin in site.admins():
        filters = [getattr(each, "parameter_name", None) or f"{each}__exact" for each in admin.list_filter]
        for name in [*filters, *admin.lookups, "q", "page", "o", "_to_field", "unknown"]:
            for value in ["9" * 30, chance.choice(ODD)]:
                assert operator.client.get(admin.url(), {name: value}).status_code in (200, 400), (admin, name, value)
        for value in ["\0", "9" * 30, "💥"]:
            assert operator.client.get(f"{admin.url()}{quote(value)}/").status_code in (400, 404), (admin, value)


def test_odd_values_in_a_verbs_form_get_an_answer_and_never_an_error(operator, made):
    chance = random.Random(2)
    for path, verb in every_path():
        form = verb and getattr(verb, "terms", verb.form)
        if form and (names := [name for name in form.base_fields if name != "reason"]):
            for _ in range(3):
                values = {name: chance.choice(ODD) for name in names}
                assert operator.client.get(path, values).status_code in (200, 400), (path, values)
                assert operator.client.post(path, values | {"reason": "x"}).status_code in (302, 400, 409), path


def test_a_refusal_names_its_cause(world, operator):
    server = world.create()
    for reply, cause in [
        (operator.get("servers/", q="a\0b"), "NUL"),
        (operator.get("servers/", q="a" * 255), "A search can have 254 characters."),
        (operator.get("events/", page="0"), "page: Give a whole number"),
        (operator.get("events/", project="acme"), "A filter has a value that it cannot take."),
        (operator.get("servers/reclaim-named/", servers="web"), "web is not a server id."),
        (operator.get("servers/reclaim-named/", servers="srv_0"), "There is no server with the id srv_0."),
        (operator.get("servers/reclaim-named/", servers=[f"srv_{n}" for n in range(201)]), "from 1 to 200 servers"),
        (operator.get("reclaims/make-room/", project="nobody"), "There is no project of that name."),
        (operator.post(f"servers/{server}/promote/", reason="a" * 1001), "at most 1000 characters"),
        (operator.post(f"servers/{server}/promote/", reason="a\0"), "Null characters"),
    ]:
        assert reply.status_code == 400 and cause in words(reply), cause
