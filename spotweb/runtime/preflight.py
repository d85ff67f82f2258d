"""Checks that turn a set-up that cannot work into a sentence, before a command begins."""

import logging

from django.conf import settings
from django.core.management import CommandError
from django.db import DatabaseError, connection
from django.db.migrations.executor import MigrationExecutor
from redis import AuthenticationError, ResponseError

from spotweb import drivers
from spotweb.fleet.models import Host
from spotweb.runtime import broker, keys

logger = logging.getLogger(__name__)


def needs_migration() -> bool:
    try:
        _require_suitable_database()
        executor = MigrationExecutor(connection)
    except DatabaseError as error:
        raise CommandError(f"Cannot open the database: {error}") from error
    known = executor.loader.disk_migrations or {}
    replaced = {name for migration in known.values() for name in migration.replaces}
    if unknown := sorted(set(executor.loader.applied_migrations or ()) - set(known) - replaced):
        raise CommandError(
            f"The database is ahead of this spotweb: it has the migration {'.'.join(unknown[0])}. "
            "Install the version that migrated it, or restore a backup from before the upgrade."
        )
    return bool(executor.migration_plan(executor.loader.graph.leaf_nodes()))


def require_database() -> None:
    if needs_migration():
        raise CommandError("The database is not up to date. Run `spotweb migrate` first.")


def require_fitting_process() -> None:
    """For the commands that keep running, once the database is up to date."""
    if not keys.is_ours():
        raise CommandError(
            "This process has another secret key than the one its database was set up with. Give every process "
            "the same SPOTWEB_SECRET_KEY: unless you set one, it is the file secret-key in the first data folder. "
            "If that key is lost, see `spotweb adoptkey --help`."
        )
    for driver in Host.objects.filter(retired=False).values_list("driver", flat=True).distinct():
        try:
            drivers.find(driver)
        except LookupError as error:
            raise CommandError(f"The inventory needs a driver that is not installed here: {error}") from error


def require_shared_broker() -> None:
    if not settings.BROKER_URL:
        raise CommandError(
            "The in-process broker cannot carry jobs between separate processes. "
            "Set SPOTWEB_BROKER_URL to redis://…, or run `spotweb up`."
        )


def require_willing_broker() -> None:
    """A broker that is down may come back, so it is waited for. One that says no will go on saying it."""
    try:
        with broker.new_app().connection_for_write() as probe:
            probe.connect()
    except broker.ERRORS as error:
        if isinstance(refusal := error.__cause__ or error, AuthenticationError | ResponseError):
            raise CommandError(f"Redis refuses SPOTWEB_BROKER_URL: {refusal}") from error
    except (ValueError, TypeError) as error:
        raise CommandError(f"SPOTWEB_BROKER_URL cannot be used: {error}") from error


def warn_of_defaults() -> None:
    """What is right for `up` on a laptop is seldom meant for a worker of its own."""
    if not settings.CONFIGURED_BASE_URL:
        logger.warning("SPOTWEB_BASE_URL is not set, so guests and mail are pointed to %s", settings.BASE_URL)
    if not settings.EMAIL_URL:
        logger.warning("SPOTWEB_EMAIL_URL is not set, so mail is kept, not sent")


def _require_suitable_database() -> None:
    if connection.vendor == "sqlite":
        if connection.is_in_memory_db():  # type: ignore[attr-defined]
            raise CommandError("SPOTWEB_DATABASE_URL must name a file: a database in memory cannot be shared.")
        return
    with connection.cursor() as cursor:
        cursor.execute("SHOW server_encoding")
        [encoding] = cursor.fetchone()
    if encoding != "UTF8":
        raise CommandError(f"The database's encoding is {encoding}. Create it with the encoding UTF8.")
