"""Brings the database up to date for `up`."""

from django.apps import apps
from django.core.management import call_command
from django.db import connection
from django.db.migrations.loader import MigrationLoader
from django.db.migrations.recorder import MigrationRecorder


def update() -> None:
    if connection.introspection.table_names():
        call_command("migrate", verbosity=0, skip_checks=True)
    else:
        _create()


def _create() -> None:
    """The tables as they are today, which takes a tenth as long as replaying how they came to be."""
    migrations, applied = MigrationLoader(None).disk_migrations or {}, MigrationRecorder.Migration
    with connection.schema_editor() as editor:
        editor.create_model(applied)
        for model in apps.get_models():
            if model._meta.managed and not model._meta.proxy:
                editor.create_model(model)
        call_command("createcachetable", verbosity=0)
        applied.objects.bulk_create(applied(app=app, name=name) for app, name in migrations)
