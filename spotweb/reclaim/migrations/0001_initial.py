import django.core.validators
import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("accounts", "0001_initial"),
        ("fleet", "0001_initial"),
        ("servers", "0001_initial"),
    ]

    operations = [
        migrations.CreateModel(
            name="Reclaim",
            fields=[
                ("id", models.CharField(max_length=20, primary_key=True, serialize=False)),
                (
                    "trigger",
                    models.CharField(
                        choices=[
                            ("demand", "A standard server needed room"),
                            ("servers", "Named servers"),
                            ("drain", "Host drained"),
                            ("room", "Room made and held"),
                        ],
                        max_length=8,
                        verbose_name="trigger",
                    ),
                ),
                ("at", models.DateTimeField(verbose_name="when")),
                ("actor", models.CharField(max_length=300, verbose_name="who")),
                ("reason", models.TextField(blank=True, verbose_name="reason")),
                ("ready_at", models.DateTimeField(verbose_name="ready")),
                ("count", models.PositiveIntegerField(null=True)),
                ("victims", models.JSONField(default=list)),
                ("already_under_notice", models.JSONField(default=list)),
                ("skipped", models.JSONField(default=list)),
                ("alternatives", models.JSONField(default=list)),
                (
                    "host",
                    models.ForeignKey(
                        null=True, on_delete=django.db.models.deletion.PROTECT, related_name="+", to="fleet.host"
                    ),
                ),
                (
                    "plan",
                    models.ForeignKey(
                        null=True, on_delete=django.db.models.deletion.PROTECT, related_name="+", to="fleet.plan"
                    ),
                ),
                (
                    "pool",
                    models.ForeignKey(
                        null=True, on_delete=django.db.models.deletion.PROTECT, related_name="+", to="fleet.pool"
                    ),
                ),
                (
                    "project",
                    models.ForeignKey(
                        null=True, on_delete=django.db.models.deletion.PROTECT, related_name="+", to="accounts.project"
                    ),
                ),
                (
                    "server",
                    models.ForeignKey(
                        null=True, on_delete=django.db.models.deletion.PROTECT, related_name="+", to="servers.server"
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Hold",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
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
                ("disk_gib", models.PositiveIntegerField()),
                ("created_at", models.DateTimeField()),
                ("expires_at", models.DateTimeField(db_index=True)),
                (
                    "host",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT, related_name="holds", to="fleet.host"
                    ),
                ),
                (
                    "plan",
                    models.ForeignKey(on_delete=django.db.models.deletion.PROTECT, related_name="+", to="fleet.plan"),
                ),
                (
                    "project",
                    models.ForeignKey(
                        null=True, on_delete=django.db.models.deletion.PROTECT, related_name="+", to="accounts.project"
                    ),
                ),
                (
                    "reclaim",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT, related_name="holds", to="reclaim.reclaim"
                    ),
                ),
            ],
            options={
                "abstract": False,
            },
        ),
    ]
