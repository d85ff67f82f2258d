import django.core.validators
import django.db.models.deletion
from django.conf import settings
from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("accounts", "0001_initial"),
        ("fleet", "0001_initial"),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.CreateModel(
            name="Server",
            fields=[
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
                ("id", models.CharField(max_length=20, primary_key=True, serialize=False)),
                ("name", models.CharField(db_index=True, max_length=63, verbose_name="name")),
                ("handle", models.CharField(max_length=90, null=True, unique=True)),
                (
                    "state",
                    models.CharField(
                        choices=[
                            ("pending", "Pending"),
                            ("starting", "Starting"),
                            ("running", "Running"),
                            ("stopping", "Stopping"),
                            ("stopped", "Stopped"),
                            ("deleting", "Deleting"),
                            ("deleted", "Deleted"),
                            ("failed", "Failed"),
                        ],
                        max_length=8,
                        verbose_name="state",
                    ),
                ),
                ("failure", models.CharField(blank=True, max_length=12)),
                ("disk_gib", models.PositiveIntegerField(verbose_name="disk (GiB)")),
                ("spot", models.BooleanField(verbose_name="spot")),
                (
                    "preemption",
                    models.CharField(
                        choices=[("stop", "Stop"), ("delete", "Delete")],
                        default="stop",
                        max_length=6,
                        verbose_name="policy",
                    ),
                ),
                ("notes", models.TextField(blank=True, verbose_name="notes")),
                ("ssh_keys", models.JSONField(default=list)),
                ("sealed_user_data", models.TextField(blank=True)),
                ("group", models.CharField(blank=True, max_length=63, verbose_name="group")),
                ("waiting_since", models.DateTimeField(null=True)),
                ("ready_at", models.DateTimeField(null=True)),
                ("give_up_at", models.DateTimeField(null=True)),
                ("committed_until", models.DateTimeField(null=True)),
                ("auto_restart", models.BooleanField(default=False)),
                ("fallback_seconds", models.PositiveIntegerField(null=True)),
                ("parked", models.BooleanField(default=False)),
                ("restart_at", models.DateTimeField(null=True)),
                ("restart_attempts", models.PositiveIntegerField(default=0)),
                ("created_at", models.DateTimeField(verbose_name="created")),
                ("deleted_at", models.DateTimeField(null=True, verbose_name="deleted")),
                (
                    "created_by",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                (
                    "host",
                    models.ForeignKey(
                        db_index=False,
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="servers",
                        to="fleet.host",
                    ),
                ),
                (
                    "image",
                    models.ForeignKey(
                        db_index=False, on_delete=django.db.models.deletion.PROTECT, related_name="+", to="fleet.image"
                    ),
                ),
                (
                    "plan",
                    models.ForeignKey(
                        db_index=False, on_delete=django.db.models.deletion.PROTECT, related_name="+", to="fleet.plan"
                    ),
                ),
                (
                    "pool",
                    models.ForeignKey(
                        db_index=False, on_delete=django.db.models.deletion.PROTECT, related_name="+", to="fleet.pool"
                    ),
                ),
                (
                    "project",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="servers",
                        to="accounts.project",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Run",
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
                ("number", models.PositiveIntegerField()),
                ("notice_seconds", models.PositiveIntegerField()),
                ("grace_seconds", models.PositiveIntegerField()),
                ("stop_seconds", models.PositiveIntegerField()),
                (
                    "status",
                    models.CharField(
                        blank=True,
                        choices=[
                            ("ok", "OK"),
                            ("terminating", "Terminating"),
                            ("terminated", "Terminated"),
                            ("promoted", "Promoted"),
                        ],
                        max_length=11,
                        verbose_name="status",
                    ),
                ),
                (
                    "preemption",
                    models.CharField(
                        choices=[("stop", "Stop"), ("delete", "Delete")], max_length=6, verbose_name="policy"
                    ),
                ),
                (
                    "cause",
                    models.CharField(
                        blank=True,
                        choices=[
                            ("reclaim", "Reclaim"),
                            ("drill", "Drill"),
                            ("deleted", "Deleted"),
                            ("stopped", "Stopped"),
                            ("scale_in", "Scale-in"),
                            ("failure", "Failure"),
                        ],
                        max_length=8,
                        verbose_name="cause",
                    ),
                ),
                ("actor", models.CharField(blank=True, max_length=300)),
                ("why", models.CharField(blank=True, max_length=20)),
                ("reclaim_id", models.CharField(blank=True, max_length=20)),
                (
                    "order",
                    models.CharField(blank=True, choices=[("shutdown", "Shutdown"), ("force", "Force")], max_length=8),
                ),
                (
                    "ending",
                    models.CharField(
                        blank=True,
                        choices=[
                            ("clean", "Clean"),
                            ("forced", "Forced"),
                            ("crashed", "Crashed"),
                            ("boot_failed", "Did not boot"),
                            ("host_lost", "Host lost"),
                        ],
                        max_length=11,
                        verbose_name="ending",
                    ),
                ),
                ("address", models.CharField(blank=True, max_length=45, verbose_name="address")),
                ("mail_due", models.BooleanField(default=False)),
                ("due_at", models.DateTimeField(null=True)),
                ("opened_at", models.DateTimeField()),
                ("booted_at", models.DateTimeField(null=True)),
                ("checkpoint_at", models.DateTimeField(null=True)),
                ("promoted_at", models.DateTimeField(null=True)),
                ("notified_at", models.DateTimeField(null=True)),
                ("seen_at", models.DateTimeField(null=True)),
                ("terminate_at", models.DateTimeField(null=True)),
                ("force_at", models.DateTimeField(null=True)),
                ("shutdown_sent_at", models.DateTimeField(null=True)),
                ("off_by", models.DateTimeField(null=True)),
                ("forced_at", models.DateTimeField(null=True)),
                ("ended_at", models.DateTimeField(null=True)),
                ("terminated_at", models.DateTimeField(null=True)),
                (
                    "host",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="runs",
                        to="fleet.host",
                    ),
                ),
                (
                    "project",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="accounts.project",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Console",
            fields=[
                (
                    "server",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        related_name="+",
                        serialize=False,
                        to="servers.server",
                    ),
                ),
                ("text", models.TextField(blank=True)),
                ("asked_at", models.DateTimeField(null=True)),
            ],
        ),
        migrations.AddField(
            model_name="server",
            name="run",
            field=models.OneToOneField(
                null=True, on_delete=django.db.models.deletion.PROTECT, related_name="+", to="servers.run"
            ),
        ),
        migrations.AddField(
            model_name="run",
            name="server",
            field=models.ForeignKey(
                db_index=False, on_delete=django.db.models.deletion.PROTECT, related_name="runs", to="servers.server"
            ),
        ),
        migrations.AddIndex(
            model_name="server",
            index=models.Index(fields=["project", "id"], name="server_by_project"),
        ),
        migrations.AddIndex(
            model_name="server",
            index=models.Index(fields=["project", "state", "spot", "vcpus", "gpus"], name="server_by_state"),
        ),
        migrations.AddIndex(
            model_name="server",
            index=models.Index(fields=["host", "state", "disk_gib"], name="server_by_host"),
        ),
        migrations.AddIndex(
            model_name="server",
            index=models.Index(
                condition=models.Q(("group__gt", "")), fields=["project", "group"], name="server_by_group"
            ),
        ),
        migrations.AddIndex(
            model_name="server",
            index=models.Index(
                condition=models.Q(("waiting_since__isnull", False)), fields=["waiting_since"], name="server_waiting"
            ),
        ),
        migrations.AddIndex(
            model_name="server",
            index=models.Index(
                condition=models.Q(("restart_at__isnull", False)), fields=["restart_at"], name="server_returning"
            ),
        ),
        migrations.AddIndex(
            model_name="server",
            index=models.Index(
                condition=models.Q(("committed_until__isnull", False)),
                fields=["committed_until"],
                name="server_committed",
            ),
        ),
        migrations.AddConstraint(
            model_name="server",
            constraint=models.UniqueConstraint(
                condition=models.Q(("deleted_at", None)), fields=("project", "name"), name="one_server_per_name"
            ),
        ),
        migrations.AddConstraint(
            model_name="server",
            constraint=models.CheckConstraint(
                condition=models.Q(
                    models.Q(("deleted_at__isnull", False), ("state", "deleted")),
                    models.Q(models.Q(("state", "deleted"), _negated=True), ("deleted_at", None)),
                    _connector="OR",
                ),
                name="deleted_servers_are_dated",
            ),
        ),
        migrations.AddIndex(
            model_name="run",
            index=models.Index(condition=models.Q(("due_at__isnull", False)), fields=["due_at"], name="run_due"),
        ),
        migrations.AddIndex(
            model_name="run",
            index=models.Index(
                condition=models.Q(("ended_at", None)),
                fields=["host", "status", "order", "off_by", "force_at", "vcpus", "memory_mib", "gpus"],
                name="run_load",
            ),
        ),
        migrations.AddIndex(
            model_name="run",
            index=models.Index(
                condition=models.Q(("notified_at__isnull", False)),
                fields=["project", "notified_at"],
                name="run_noticed",
            ),
        ),
        migrations.AddIndex(
            model_name="run",
            index=models.Index(condition=models.Q(("mail_due", True)), fields=["id"], name="run_mail_due"),
        ),
        migrations.AddConstraint(
            model_name="run",
            constraint=models.UniqueConstraint(fields=("server", "number"), name="runs_are_numbered"),
        ),
        migrations.AddConstraint(
            model_name="run",
            constraint=models.UniqueConstraint(
                condition=models.Q(("ended_at", None)), fields=("server",), name="one_live_run_per_server"
            ),
        ),
        migrations.AddConstraint(
            model_name="run",
            constraint=models.CheckConstraint(
                condition=models.Q(
                    models.Q(("notified_at", None), models.Q(("status", "terminating"), _negated=True)),
                    models.Q(
                        ("cause__in", ["reclaim", "drill"]),
                        ("notified_at__isnull", False),
                        ("promoted_at", None),
                        ("status__in", ["terminating", "terminated"]),
                    ),
                    _connector="OR",
                ),
                name="a_notice_is_irreversible",
            ),
        ),
        migrations.AddConstraint(
            model_name="run",
            constraint=models.CheckConstraint(
                condition=models.Q(
                    models.Q(("status", "terminated"), _negated=True),
                    models.Q(("cause__gt", ""), ("ended_at__isnull", False)),
                    _connector="OR",
                ),
                name="terminated_means_off",
            ),
        ),
    ]
