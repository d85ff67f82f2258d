"""Why my server? One sentence for each reason, none of which says anything about another customer."""

from django.utils.translation import gettext_lazy as _

DRILL, NAMED, DRAIN = "drill", "named", "drain"

SENTENCES = {
    DRILL: _("Your project drilled this server, to rehearse a preemption."),
    NAMED: _("The platform needed this server's capacity back."),
    DRAIN: _("Its host is being emptied for maintenance."),
    "only_choice": _("Standard servers needed the room, and there was no way to make it without this server."),
    "recent_checkpoint": _(
        "Standard servers needed the room, and a recent checkpoint made this server one of the cheapest to interrupt."
    ),
    "no_checkpoint": _(
        "Standard servers needed the room, and this server had reported no recent checkpoint; "
        "servers that report them lose less work."
    ),
    "least_work": _(
        "Standard servers needed the room, and this server was part of the choice that lost the least work."
    ),
}


def sentence(why: str) -> str | None:
    return str(SENTENCES[why]) if why else None
