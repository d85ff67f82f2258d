"""What `up` sets up when it finds nothing."""

import secrets

from django.contrib.auth.hashers import make_password

from spotweb.accounts import users
from spotweb.accounts.access import PLATFORM, Actor
from spotweb.accounts.models import Membership, Project, Role, StaffRole, User
from spotweb.core.database import exclusive
from spotweb.core.refusals import Refusal
from spotweb.fleet.models import Host, Image, Plan, Pool
from spotweb.inventory import entries, files, starter
from spotweb.reclaim import admission

OPERATOR = "operator@localhost"
DEMO = "demo"
#: (name, image, pool, spot)
DEMO_SERVERS = [
    ("trainer-1", "trainer", "main", True),
    ("trainer-2", "trainer", "main", True),
    ("counter-1", "counter", "rapid", True),
    ("steady-1", "trainer", "main", False),
]


@exclusive()
def ensure_inventory() -> bool:
    empty = not any(model.objects.exists() for model in (Pool, Host, Plan, Image))
    return empty and bool(files.apply(starter.content(), PLATFORM))


def ensure_operator() -> str | None:
    """The first operator's password, if there was no user yet."""
    if User.objects.exists():
        return None
    password = "-".join(secrets.token_hex(3) for _ in range(4))
    password_hash = make_password(password)
    with exclusive():
        if User.objects.exists():  # another `up` was quicker
            return None
        users.create(OPERATOR, password_hash, StaffRole.OPERATOR)
    return password


@exclusive()
def ensure_demo() -> None:
    """A sample project, owned by the first operator or else the first user."""
    if Project.objects.filter(name=DEMO).exists():
        return
    owner = User.objects.filter(staff_role=StaffRole.OPERATOR).order_by("id").first() or User.objects.earliest("id")
    project = Project(name=DEMO)
    entries.save(project, PLATFORM)
    Membership.objects.create(user=owner, project=project, role=Role.OWNER)
    for name, image_name, pool_name, spot in DEMO_SERVERS:
        plan, image = Plan.objects.filter(name="small").first(), Image.objects.filter(name=image_name).first()
        pool = Pool.objects.filter(name=pool_name).first()
        if not (plan and image and pool):
            raise Refusal("no_demo", "it needs the starter inventory, so try it with an empty SPOTWEB_DATA_DIR")
        wish = admission.Wish(plan, image, pool, spot=spot, name=name)
        admission.create(project.pk, wish, Actor(owner.email, user_id=owner.pk))
