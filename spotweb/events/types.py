"""Every kind of event, and how it reads."""

from collections import defaultdict
from collections.abc import Mapping
from typing import Any

from django.db.models import TextChoices
from django.utils.translation import gettext_lazy as _


class Type(TextChoices):
    NOTICE = "spot.notice", _("Notice given")
    NOTICE_RESENT = "spot.notice_resent", _("Notice sent again")
    RELEASED = "spot.released", _("Released")
    SPOT_SHUTDOWN_SENT = "spot.shutdown_sent", _("Shutdown sent")
    SPOT_FORCED = "spot.forced", _("Forced off")
    TERMINATED = "spot.terminated", _("Terminated")
    PROMOTED = "spot.promoted", _("Promoted")
    CREATED = "server.created", _("Created")
    PENDING = "server.pending", _("Waiting for room")
    STARTING = "server.starting", _("Starting")
    STARTED = "server.started", _("Started")
    UPDATED = "server.updated", _("Changed")
    STOP_REQUESTED = "server.stop_requested", _("Stop requested")
    DELETE_REQUESTED = "server.delete_requested", _("Deletion requested")
    SHUTDOWN_SENT = "server.shutdown_sent", _("Shutdown sent")
    FORCED = "server.forced", _("Forced off")
    STOPPED = "server.stopped", _("Stopped")
    FAILED = "server.failed", _("Failed")
    DELETED = "server.deleted", _("Deleted")
    GROUP_CREATED = "group.created", _("Group created")
    GROUP_UPDATED = "group.updated", _("Group changed")
    GROUP_SHORT = "group.short", _("Group short of servers")
    GROUP_LEFT = "group.member_left", _("Left its group")
    GROUP_DELETED = "group.deleted", _("Group deleted")
    PROJECT_CREATED = "project.created", _("Project created")
    PROJECT_UPDATED = "project.updated", _("Project changed")
    MEMBER_INVITED = "member.invited", _("Member invited")
    MEMBER_JOINED = "member.joined", _("Member joined")
    MEMBER_UPDATED = "member.updated", _("Role changed")
    MEMBER_REMOVED = "member.removed", _("Member removed")
    MFA_RESET = "member.mfa_reset", _("Two-factor sign-in reset")
    USER_UPDATED = "user.updated", _("User changed")
    TOKEN_ISSUED = "token.issued", _("Token issued")
    TOKEN_REVOKED = "token.revoked", _("Token revoked")
    WEBHOOK_CREATED = "webhook.created", _("Webhook added")
    WEBHOOK_UPDATED = "webhook.updated", _("Webhook changed")
    WEBHOOK_DELETED = "webhook.deleted", _("Webhook deleted")
    WEBHOOK_DISABLED = "webhook.disabled", _("Webhook disabled")
    INVENTORY_UPDATED = "inventory.updated", _("Inventory changed")
    HOLD_RELEASED = "inventory.hold_released", _("Held room released")


CODES: dict[str, str] = {Type.NOTICE: "instance.00002"}

_SHUTDOWN_SENT = _("The OS shutdown was sent to %(server)s. It has %(seconds)s s to power off.")
_FORCED = _("%(server)s was still on when its time ran out, and was forced off.")
SENTENCES = {
    Type.NOTICE: _("Spot server %(server)s was selected for preemption, with %(notice_seconds)s s of notice."),
    Type.NOTICE_RESENT: _("The notice for %(server)s was sent again."),
    Type.RELEASED: _("%(server)s was released before the end of its notice."),
    Type.SPOT_SHUTDOWN_SENT: _SHUTDOWN_SENT,
    Type.SPOT_FORCED: _FORCED,
    Type.TERMINATED: _("%(server)s is terminated: %(cause)s."),
    Type.PROMOTED: _("%(server)s was promoted to standard and can no longer be reclaimed."),
    Type.CREATED: _("%(server)s was created with plan %(plan)s in pool %(pool)s."),
    Type.PENDING: _("%(server)s is waiting for room that is being freed."),
    Type.STARTING: _("%(server)s is starting."),
    Type.STARTED: _("%(server)s is running."),
    Type.UPDATED: _("%(server)s was changed: %(changes)s."),
    Type.STOP_REQUESTED: _("%(server)s was asked to stop."),
    Type.DELETE_REQUESTED: _("%(server)s is being deleted: %(cause)s."),
    Type.SHUTDOWN_SENT: _SHUTDOWN_SENT,
    Type.FORCED: _FORCED,
    Type.STOPPED: _("%(server)s is stopped. Its disk is kept."),
    Type.FAILED: _("%(server)s failed: %(failure)s."),
    Type.DELETED: _("%(server)s is deleted, with its disk."),
    Type.GROUP_CREATED: _("Group %(group)s was created with size %(size)s."),
    Type.GROUP_UPDATED: _("Group %(group)s was changed: %(changes)s."),
    Type.GROUP_SHORT: _("Group %(group)s is %(missing)s short of its size: %(why)s"),
    Type.GROUP_LEFT: _("%(server)s left group %(group)s."),
    Type.GROUP_DELETED: _("Group %(group)s was deleted."),
    Type.PROJECT_CREATED: _("The project was created."),
    Type.PROJECT_UPDATED: _("The project was changed: %(changes)s."),
    Type.MEMBER_INVITED: _("%(email)s was invited as %(role)s."),
    Type.MEMBER_JOINED: _("%(email)s joined as %(role)s."),
    Type.MEMBER_UPDATED: _("%(email)s is now %(role)s."),
    Type.MEMBER_REMOVED: _("%(email)s was removed from the project."),
    Type.MFA_RESET: _("Two-factor sign-in was reset for %(email)s."),
    Type.USER_UPDATED: _("%(email)s was changed: %(changes)s."),
    Type.TOKEN_ISSUED: _("The token “%(name)s” was issued to %(email)s."),
    Type.TOKEN_REVOKED: _("The token “%(name)s” of %(email)s was revoked."),
    Type.WEBHOOK_CREATED: _("A webhook to %(host)s was added."),
    Type.WEBHOOK_UPDATED: _("The webhook to %(host)s was changed: %(changes)s."),
    Type.WEBHOOK_DELETED: _("The webhook to %(host)s was deleted."),
    Type.WEBHOOK_DISABLED: _("The webhook to %(host)s was disabled because it answered 410 Gone."),
    Type.INVENTORY_UPDATED: _("%(entry)s was changed: %(changes)s."),
    Type.HOLD_RELEASED: _("The room held by %(reclaim)s was released."),
}
#: The values of `cause` and `failure`, as they read after a colon.
PHRASES = {
    "reclaim": _("it was reclaimed"),
    "drill": _("it was drilled"),
    "deleted": _("its deletion was requested"),
    "stopped": _("it was stopped"),
    "scale_in": _("its group was scaled in"),
    "failure": _("it failed"),
    "crashed": _("the guest crashed"),
    "boot_failed": _("it could not boot"),
    "host_lost": _("its host was lost"),
    "no_capacity": _("no room became free in time"),
}


def describe(type: str, server: str, data: Mapping[str, Any]) -> str:
    words: dict[str, Any] = defaultdict(str, data, server=server)
    for key in ("cause", "failure"):
        words[key] = PHRASES.get(words[key], words[key])
    words["changes"] = ", ".join(f"{key} = {value}" for key, value in data.get("changes", {}).items())
    return SENTENCES[Type(type)] % words
