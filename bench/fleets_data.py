"""Adds two past months of spans for `bench.fleets`: one of few servers, and one where each span has its own."""

# ruff: noqa: E402
import random
import sys
from datetime import timedelta
from decimal import Decimal

import django

django.setup()

from django.db import connection

from spotweb.core import timebase
from spotweb.metering.models import Span
from spotweb.metering.months import Month
from spotweb.servers.models import Server


def spans(month, servers, each, project_id):
    rng, slot = random.Random(1), (month.end - month.start) / each
    for server_id in servers:
        for run in range(each):
            start, spot = month.start + slot * (run + rng.random() / 2), rng.random() < 0.9
            yield Span(
                project_id=project_id,
                server_id=server_id,
                server_name=f"web-{server_id[-8:]}",
                run=run + 1,
                plan="small",
                spot=spot,
                hourly_price=Decimal("0.012" if spot else "0.040"),
                standard_price=Decimal("0.040"),
                started_at=start,
                ended_at=start + timedelta(seconds=1) + slot * rng.random() / 3,
            )


if __name__ == "__main__":
    count, project_id = int(sys.argv[1]), Server.objects.first().project_id
    real = list(Server.objects.order_by("id").values_list("id", flat=True)[:1000])
    invented = [f"srv_z{number:013}" for number in range(count - len(real))]
    few = Month.of(timebase.now()).previous
    Span.objects.bulk_create(spans(few, real, count // len(real), project_id), batch_size=2000)
    Span.objects.bulk_create(spans(few.previous, real + invented, 1, project_id), batch_size=2000)
    if connection.vendor == "postgresql":  # as autovacuum would have
        connection.cursor().execute("VACUUM ANALYZE")
    print(few, few.previous)
