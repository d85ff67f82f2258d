from decimal import Decimal

import django.core.validators
import django.db.models.deletion
from django.db import migrations, models

import spotweb.fleet.models


class Migration(migrations.Migration):
    initial = True

    dependencies = []

    operations = [
        migrations.CreateModel(
            name="Image",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                (
                    "name",
                    models.CharField(
                        max_length=63,
                        unique=True,
                        validators=[
                            django.core.validators.RegexValidator(
                                "\\A[A-Za-z0-9][A-Za-z0-9._-]{0,62}\\Z",
                                "Use 1 to 63 letters, digits, dots, hyphens or underscores, starting with a letter or a digit.",
                            )
                        ],
                        verbose_name="name",
                    ),
                ),
                ("retired", models.BooleanField(default=False, verbose_name="retired")),
                ("description", models.CharField(blank=True, max_length=200, verbose_name="description")),
                ("spec", models.JSONField(blank=True, default=dict, verbose_name="definition")),
            ],
            options={
                "abstract": False,
            },
        ),
        migrations.CreateModel(
            name="Plan",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                (
                    "name",
                    models.CharField(
                        max_length=63,
                        unique=True,
                        validators=[
                            django.core.validators.RegexValidator(
                                "\\A[A-Za-z0-9][A-Za-z0-9._-]{0,62}\\Z",
                                "Use 1 to 63 letters, digits, dots, hyphens or underscores, starting with a letter or a digit.",
                            )
                        ],
                        verbose_name="name",
                    ),
                ),
                ("retired", models.BooleanField(default=False, verbose_name="retired")),
                (
                    "vcpus",
                    models.PositiveIntegerField(
                        validators=[django.core.validators.MinValueValidator(1)], verbose_name="vCPUs"
                    ),
                ),
                (
                    "memory_mib",
                    models.PositiveIntegerField(
                        validators=[django.core.validators.MinValueValidator(1)], verbose_name="memory (MiB)"
                    ),
                ),
                ("gpus", models.PositiveIntegerField(default=0, verbose_name="GPUs")),
                ("disk_gib", models.PositiveIntegerField(default=10, verbose_name="disk (GiB)")),
                (
                    "hourly_price",
                    models.DecimalField(
                        decimal_places=6,
                        max_digits=14,
                        validators=[django.core.validators.MinValueValidator(Decimal("0"))],
                        verbose_name="hourly price",
                    ),
                ),
                (
                    "spot_hourly_price",
                    models.DecimalField(
                        decimal_places=6,
                        max_digits=14,
                        validators=[django.core.validators.MinValueValidator(Decimal("0"))],
                        verbose_name="spot hourly price",
                    ),
                ),
            ],
            options={
                "abstract": False,
            },
        ),
        migrations.CreateModel(
            name="Pool",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                (
                    "name",
                    models.CharField(
                        max_length=63,
                        unique=True,
                        validators=[
                            django.core.validators.RegexValidator(
                                "\\A[A-Za-z0-9][A-Za-z0-9._-]{0,62}\\Z",
                                "Use 1 to 63 letters, digits, dots, hyphens or underscores, starting with a letter or a digit.",
                            )
                        ],
                        verbose_name="name",
                    ),
                ),
                ("retired", models.BooleanField(default=False, verbose_name="retired")),
                (
                    "notice_seconds",
                    models.PositiveIntegerField(
                        default=120,
                        validators=[django.core.validators.MaxValueValidator(86400)],
                        verbose_name="notice (s)",
                    ),
                ),
                (
                    "grace_seconds",
                    models.PositiveIntegerField(
                        default=30,
                        validators=[django.core.validators.MaxValueValidator(86400)],
                        verbose_name="grace (s)",
                    ),
                ),
                (
                    "stop_seconds",
                    models.PositiveIntegerField(
                        default=120,
                        validators=[
                            django.core.validators.MinValueValidator(1),
                            django.core.validators.MaxValueValidator(86400),
                        ],
                        verbose_name="stop time (s)",
                    ),
                ),
                ("default", models.BooleanField(default=False, verbose_name="default")),
            ],
            options={
                "ordering": ["-default", "id"],
            },
        ),
        migrations.CreateModel(
            name="Host",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                (
                    "name",
                    models.CharField(
                        max_length=63,
                        unique=True,
                        validators=[
                            django.core.validators.RegexValidator(
                                "\\A[A-Za-z0-9][A-Za-z0-9._-]{0,62}\\Z",
                                "Use 1 to 63 letters, digits, dots, hyphens or underscores, starting with a letter or a digit.",
                            )
                        ],
                        verbose_name="name",
                    ),
                ),
                ("retired", models.BooleanField(default=False, verbose_name="retired")),
                (
                    "vcpus",
                    models.PositiveIntegerField(
                        validators=[django.core.validators.MinValueValidator(1)], verbose_name="vCPUs"
                    ),
                ),
                (
                    "memory_mib",
                    models.PositiveIntegerField(
                        validators=[django.core.validators.MinValueValidator(1)], verbose_name="memory (MiB)"
                    ),
                ),
                ("gpus", models.PositiveIntegerField(default=0, verbose_name="GPUs")),
                ("driver", models.CharField(max_length=200, verbose_name="driver")),
                ("disk_gib", models.PositiveIntegerField(blank=True, null=True, verbose_name="disk (GiB)")),
                ("options", models.JSONField(blank=True, default=dict, verbose_name="driver options")),
                (
                    "machine",
                    models.CharField(
                        blank=True,
                        max_length=63,
                        validators=[
                            django.core.validators.RegexValidator(
                                "\\A[A-Za-z0-9][A-Za-z0-9._-]{0,62}\\Z",
                                "Use 1 to 63 letters, digits, dots, hyphens or underscores, starting with a letter or a digit.",
                            )
                        ],
                        verbose_name="machine",
                    ),
                ),
                (
                    "owner_mark",
                    models.CharField(default=spotweb.fleet.models.new_owner_mark, editable=False, max_length=16),
                ),
                ("cordoned", models.BooleanField(default=False, verbose_name="cordoned")),
                ("lost", models.BooleanField(default=False, verbose_name="lost")),
                ("unreachable", models.TextField(blank=True, verbose_name="unreachable")),
                ("strays", models.JSONField(blank=True, default=list, verbose_name="unexpected guests")),
                (
                    "pool",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="hosts",
                        to="fleet.pool",
                        verbose_name="pool",
                    ),
                ),
            ],
            options={
                "abstract": False,
            },
        ),
    ]
