"""Prints each seeded guest's credentials, for `bench.metadata`."""

# ruff: noqa: E402
import json

import django

django.setup()

from spotweb.accounts import tokens
from spotweb.accounts.models import Token
from spotweb.compat.metadata import answer, aws
from spotweb.servers.models import Server
from spotweb.wire.metadata import Request


def credentials(server_id, name):
    secret = tokens.guest_secret(Token.Kind.METADATA, server_id)
    imds = answer(Request("PUT", secret, "latest/api/token", {}, {aws.TTL_HEADER: "3600"}), None).body.decode()
    return {"name": name, "token": tokens.guest_secret(Token.Kind.GUEST, server_id), "secret": secret, "imds": imds}


if __name__ == "__main__":
    print(json.dumps([credentials(*row) for row in Server.objects.values_list("id", "name")]))
