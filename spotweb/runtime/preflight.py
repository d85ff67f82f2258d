"""Checks that turn a set-up that cannot work into a sentence, before a command begins."""

from django.core.management import CommandError
from django.db import OperationalError, connection
from django.db.migrations.executor import MigrationExecutor


def needs_migration() -> bool:
    try:
        executor = MigrationExecutor(connection)
    except OperationalError as error:
        raise CommandError(f"Cannot open the database: {error}") from error
    return bool(executor.migration_plan(executor.loader.graph.leaf_nodes()))


def require_database() -> None:
    if needs_migration():
        raise CommandError("The database is not up to date. Run `spotweb migrate` first.")
