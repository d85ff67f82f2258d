from tests.support.console import words


def test_a_refusal_names_its_cause(world, operator):
    server = world.create(settle=False)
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
