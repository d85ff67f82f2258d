"""The one clock. It is the database's, so skew between spotweb's machines cannot shorten a notice."""

from datetime import UTC, datetime

from django.db import connection


def now() -> datetime:
    """In whole milliseconds, so that what the API shows is exactly what is stored."""
    if connection.vendor == "postgresql":
        with connection.cursor() as cursor:
            cursor.execute("SELECT clock_timestamp()")
            moment: datetime = cursor.fetchone()[0]
    else:
        moment = datetime.now(UTC)
    return moment.replace(microsecond=moment.microsecond // 1000 * 1000)


def rfc3339(moment: datetime | None) -> str | None:
    return moment.astimezone(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z") if moment else None
