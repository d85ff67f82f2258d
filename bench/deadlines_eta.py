"""The usual design, for comparison: one Celery `eta` task for each deadline.

It is given the best chance: a process per core, connections that are reused, every task already in the
worker's memory when its time comes, and the least work that will do, a guarded UPDATE and an event.
"""

# ruff: noqa: E402
import os
import sys
import time
from contextlib import closing
from datetime import timedelta

import django

django.setup()

from celery import Celery
from django.db import transaction
from django.utils import timezone

from bench.deadlines_driver import StopwatchDriver
from spotweb.drivers.base import Guest
from spotweb.events.models import Event
from spotweb.events.types import Type
from spotweb.servers.models import Run

app = Celery("eta", broker=os.environ["ETA_BROKER"], fixups=[])
app.conf.update(task_ignore_result=True)


@app.task(name="shut_down")
def shut_down(run_id, server_id):
    now = timezone.now()
    with transaction.atomic():
        if not Run.objects.filter(id=run_id, order="").update(order="shutdown", shutdown_sent_at=now):
            return
        Event.objects.create(type=Type.SPOT_SHUTDOWN_SENT, at=now, server_id=server_id, actor="platform")
    with closing(StopwatchDriver({}, None, "")) as driver:
        driver.shutdown(Guest(server_id, "", 1))


def schedule(count, lead_seconds):
    """Returns the deadline."""
    eta = timezone.now() + timedelta(seconds=lead_seconds)
    with app.producer_or_acquire() as producer:
        for arguments in Run.objects.live().values_list("id", "server")[:count]:
            shut_down.apply_async(arguments, eta=eta, producer=producer)
        while producer.channel.client.llen("celery"):
            time.sleep(0.05)
    assert timezone.now() < eta, "the worker did not have every task in time: raise --lead"
    return eta.timestamp()


if __name__ == "__main__":
    print(schedule(*map(int, sys.argv[1:])))
