"""The in-guest notice protocols of AWS, GCP and Azure, under each server's metadata URL.

`answer` runs in the lane: see `wire.metadata` for what that allows.
"""

from collections.abc import Callable

from spotweb.compat.metadata import aws, azure, gcp
from spotweb.compat.metadata.replies import text
from spotweb.wire.metadata import Guest, Hold, Reply, Request

PROTOCOLS: dict[str, Callable[[Request, str, Guest], Reply | Hold | None]] = {
    "latest": aws.answer,
    "computeMetadata": gcp.answer,
    "metadata": azure.answer,
}
#: Google's clients ask for the root, to learn whether there is a metadata server at all.
INDEX = text("".join(f"{prefix}/\n" for prefix in PROTOCOLS), headers=gcp.FLAVOR)


def answer(request: Request, guest: Guest) -> Reply | Hold | None:
    prefix, _slash, path = request.path.strip("/").partition("/")
    if protocol := PROTOCOLS.get(prefix):
        return protocol(request, path, guest)
    if not prefix and request.method == "GET":
        return INDEX
    return text("This path is not supported by spotweb.", 404)
