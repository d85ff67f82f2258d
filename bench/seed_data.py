"""Fills the database for `bench.seed`, through the product's own verbs."""

# ruff: noqa: E402
import json
import sys
from datetime import timedelta

import django

django.setup()

from django.contrib.auth.hashers import make_password
from django.core.management import call_command
from django.db import connection, transaction

from spotweb.accounts import tokens, users
from spotweb.accounts.access import PLATFORM, Actor
from spotweb.accounts.models import Project
from spotweb.core import timebase
from spotweb.events.models import Event, Job
from spotweb.events.types import Type
from spotweb.fleet.models import Host, Image, Plan, Pool
from spotweb.inventory import files
from spotweb.people import members
from spotweb.reclaim import admission
from spotweb.servers import journal, lifecycle, reasons
from spotweb.servers.models import Run, Server
from spotweb.servers.states import Ending
from tests.harness.site import PASSWORD

PASSWORD_HASH = make_password(PASSWORD)
HOST_VCPUS = 250
INVENTORY = """
pools = [{{ name = "main", notice_seconds = {notice_seconds} }}]
plans = [
  {{ name = "small", vcpus = 1, memory_mib = 1024, hourly_price = "0.040", spot_hourly_price = "0.012" }},
  {{ name = "large", vcpus = 4, memory_mib = 4096, hourly_price = "0.160", spot_hourly_price = "0.048" }},
]
images = [{{ name = "debian" }}]
projects = [{{ name = "acme", spot_quota = 1000000, standard_quota = 1000000 }}]
"""


def fill(servers, events, history, notice_seconds):
    files.apply(INVENTORY.format(notice_seconds=notice_seconds).encode(), PLATFORM)
    size = {"vcpus": HOST_VCPUS, "memory_mib": HOST_VCPUS * 1024, "driver": "simulated", "pool": Pool.objects.get()}
    Host.objects.bulk_create(Host(name=f"node-{number}", **size) for number in range(servers // HOST_VCPUS + 8))
    project, owner = Project.objects.get(), users.create("owner@example.com", PASSWORD_HASH)
    members.set_role(owner, project.pk, "owner", PLATFORM)
    actor = Actor(owner.email, user_id=owner.pk)

    if history:
        for days_ago in range(30, 0, -1):
            preempt_in_the_past(project, actor, days_ago, max(1, servers // 150))
        rename(list(Server.objects.order_by("id").values_list("id", flat=True)), "old", project)
    ids = run(project, actor, servers)
    rename(ids, "web", project)
    tokens.admit_guests((server_id, project.pk) for server_id in ids)
    if history:
        lifecycle.promote(ids[9::10], actor)
    while (missing := events - Event.objects.count()) > 0:
        journal.record(ids[:missing], Type.UPDATED, timebase.now(), actor, changes={"notes": "seeded"})
    Job.objects.all().delete()
    Run.objects.filter(mail_due=True).update(mail_due=False)

    staff = {role: users.create(f"{role}@example.com", PASSWORD_HASH, role) for role in ("support", "operator")}
    return {"owner": tokens.issue(owner, project)} | {role: tokens.issue(user, None) for role, user in staff.items()}


def run(project, actor, count):
    wish = admission.Wish(Plan.objects.get(name="small"), Image.objects.get(), spot=True)
    ids = admission.create(project.pk, wish, actor, count=count)
    lifecycle.confirm_boot(run_ids(ids))
    return ids


def preempt_in_the_past(project, actor, days_ago, count):
    real_now, start = timebase.now, timebase.now() - timedelta(days=days_ago)
    timebase.now = lambda: start
    ids = run(project, actor, count)
    runs = run_ids(ids)
    timebase.now = lambda: start + timedelta(hours=3)
    lifecycle.reclaim(ids, PLATFORM, why=reasons.NAMED)
    timebase.now = lambda: start + timedelta(hours=3, seconds=120)
    lifecycle.pass_deadlines(runs)
    lifecycle.confirm_shutdown(runs)
    lifecycle.confirm_off(runs, Ending.CLEAN)
    lifecycle.delete(ids[::2], actor)
    lifecycle.confirm_removed(ids[::2])
    timebase.now = real_now


def run_ids(ids):
    return list(Run.objects.filter(server__among=ids).values_list("id", flat=True))


def rename(ids, prefix, project):
    names = [(f"{prefix}-{n}", f"{project.pk}/{prefix}-{n}", server_id) for n, server_id in enumerate(ids, 1)]
    with connection.cursor() as cursor:
        cursor.executemany("UPDATE servers_server SET name = %s, handle = %s WHERE id = %s", names)


if __name__ == "__main__":
    call_command("migrate", verbosity=0, skip_checks=True)
    with transaction.atomic():
        if connection.vendor == "postgresql":
            connection.cursor().execute("SET LOCAL idle_in_transaction_session_timeout = 0")
        issued = fill(**json.loads(sys.argv[1]))
    if connection.vendor == "postgresql":  # as autovacuum would have, in a database that grew over time
        connection.cursor().execute("VACUUM ANALYZE")
    print(json.dumps(issued))
