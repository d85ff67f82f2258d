"""EC2's instance metadata service, under `latest/`."""

import hmac
import re
import time
from collections.abc import Callable
from hashlib import blake2s

from spotweb.compat.metadata.replies import json, notice, text
from spotweb.servers.states import Policy
from spotweb.wire.metadata import Guest, Reply, Request

TOKEN_HEADER = "x-aws-ec2-metadata-token"
TTL_HEADER = "x-aws-ec2-metadata-token-ttl-seconds"
MAX_TTL = 21_600
TTL = re.compile(r"[0-9]{1,5}")
ACTIONS = {Policy.STOP: "stop", Policy.DELETE: "terminate"}
ABSENT = text("Not Found", 404)


def answer(request: Request, path: str, guest: Guest) -> Reply:
    if request.method == "PUT" and path == "api/token":
        return _issue_token(request)
    if request.method != "GET" or path == "api/token":
        return text(f"{request.method} on this path is not supported by spotweb.", 405)
    token = request.headers.get(TOKEN_HEADER)
    if token and not _is_valid(token, request.secret):
        return text("This token is unknown or has expired.", 401)
    if show := PATHS.get(path):
        return show(guest)
    return text("This path is not supported by spotweb.", 404)


# The URL's secret is the credential. A token only says until when it holds, so any process can check it.


def _issue_token(request: Request) -> Reply:
    ttl = request.headers.get(TTL_HEADER, "")
    if not (TTL.fullmatch(ttl) and 1 <= int(ttl) <= MAX_TTL):
        return text(f"Send the header {TTL_HEADER}, from 1 to {MAX_TTL}.", 400)
    return text(_token(str(int(time.time()) + 1 + int(ttl)), request.secret), headers={TTL_HEADER: ttl})


def _token(expiry: str, secret: str) -> str:
    return f"{expiry}.{blake2s(f'{secret}/{expiry}'.encode(), digest_size=16).hexdigest()}"


def _is_valid(token: str, secret: str) -> bool:
    expiry = token.partition(".")[0]
    genuine = token.isascii() and hmac.compare_digest(token, _token(expiry, secret))
    return genuine and len(expiry) < 12 and expiry.isdigit() and time.time() < int(expiry)


def _instance_action(guest: Guest) -> Reply:
    if status := notice(guest):
        action = {"action": ACTIONS[status["preemption"]], "time": _seconds(status["terminate_at"])}
        return json(action, shows_notice=True)
    return ABSENT


def _termination_time(guest: Guest) -> Reply:
    """Under either policy, because some handlers read nothing else."""
    status = notice(guest)
    return text(_seconds(status["terminate_at"]), shows_notice=True) if status else ABSENT


def _rebalance(guest: Guest) -> Reply:
    status = notice(guest)
    return json({"noticeTime": _seconds(status["notified_at"])}, shows_notice=True) if status else ABSENT


def _identity(guest: Guest) -> Reply:
    where = {"region": guest.pool, "availabilityZone": _zone(guest), "privateIp": _ipv4(guest)}
    return json({"accountId": "000000000000", "instanceId": guest.id, "instanceType": guest.plan, **where})


def _seconds(moment: str) -> str:
    """Rounded down, so that a guest never counts on time that it does not have."""
    return f"{moment[:19]}Z"


def _zone(guest: Guest) -> str:
    """Clients drop a zone's last letter to get its region."""
    return f"{guest.pool}a"


def _ipv4(guest: Guest) -> str:
    return "" if ":" in guest.address else guest.address


def _fact(read: Callable[[Guest], str]) -> Callable[[Guest], Reply]:
    return lambda guest: text(value) if (value := read(guest)) else ABSENT


PATHS: dict[str, Callable[[Guest], Reply]] = {
    "meta-data/spot/instance-action": _instance_action,
    "meta-data/spot/termination-time": _termination_time,
    "meta-data/events/recommendations/rebalance": _rebalance,
    # Never a 404: aws-node-termination-handler counts those as errors, and gives up after a few.
    "meta-data/events/maintenance/scheduled": lambda guest: json([]),
    "meta-data/instance-life-cycle": _fact(lambda guest: "spot" if guest.spot else "on-demand"),
    "meta-data/instance-id": _fact(lambda guest: guest.id),
    "meta-data/instance-type": _fact(lambda guest: guest.plan),
    **{
        f"meta-data/{key}": _fact(lambda guest: guest.name) for key in ("hostname", "local-hostname", "public-hostname")
    },
    **{f"meta-data/{key}": _fact(_ipv4) for key in ("local-ipv4", "public-ipv4")},
    "meta-data/placement/availability-zone": _fact(_zone),
    "meta-data/placement/region": _fact(lambda guest: guest.pool),
    "dynamic/instance-identity/document": _identity,
}
