"""One search: a server's name or id, a customer's email, or a project. Deleted servers are found too."""

from django.db.models import Model, QuerySet

from spotweb.accounts.models import Membership, Project, User
from spotweb.fleet.models import Host
from spotweb.reclaim.models import Reclaim
from spotweb.servers.lookup import SERVER_ID
from spotweb.servers.models import Server


def servers(among: QuerySet[Server], text: str) -> QuerySet[Server]:
    text = text.strip().lower()
    if SERVER_ID.match(text):
        return among.filter(id=text)
    if "@" in text:
        user = User.objects.filter(email=text).first()
        projects = list(Membership.objects.filter(user=user).values_list("project", flat=True))
        if projects:
            return among.filter(project__in=projects)
        return among.filter(created_by=user) if user else among.none()
    # By name, which puts the exact name first, and its newest server before the earlier ones.
    by_name = among.order_by("name", "-id")
    starting = by_name.filter(name__startswith=text)
    if starting.exists():
        return starting
    if project := Project.objects.filter(name=text).first():
        return among.filter(project=project)
    return by_name.filter(name__contains=text)


def others(text: str) -> list[Model]:
    """What else goes by exactly this name."""
    text = text.strip().lower()
    return [
        *User.objects.filter(email=text),
        *Project.objects.filter(name=text),
        *Host.objects.filter(name=text),
        *Reclaim.objects.filter(id=text).only("id"),
    ]
