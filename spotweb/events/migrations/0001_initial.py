import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("accounts", "0001_initial"),
    ]

    operations = [
        migrations.CreateModel(
            name="Heartbeat",
            fields=[
                ("name", models.CharField(max_length=100, primary_key=True, serialize=False)),
                ("at", models.DateTimeField()),
            ],
        ),
        migrations.CreateModel(
            name="Job",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("kind", models.CharField(max_length=40)),
                ("subject", models.CharField(max_length=40)),
                ("channel", models.CharField(max_length=80)),
                ("queue", models.CharField(max_length=100)),
                ("run_at", models.DateTimeField()),
                ("lease_until", models.DateTimeField(null=True)),
                ("claim", models.UUIDField(null=True)),
                ("claimed_at", models.DateTimeField(null=True)),
                ("failures", models.PositiveIntegerField(default=0)),
                ("error", models.TextField(blank=True)),
            ],
            options={
                "indexes": [
                    models.Index(fields=["run_at"], name="job_by_time"),
                    models.Index(fields=["channel", "run_at"], name="job_by_channel"),
                ],
                "constraints": [
                    models.UniqueConstraint(
                        condition=models.Q(("claim__isnull", False)), fields=("channel",), name="one_job_per_channel"
                    )
                ],
            },
        ),
        migrations.CreateModel(
            name="Event",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                (
                    "type",
                    models.CharField(
                        choices=[
                            ("spot.notice", "Notice given"),
                            ("spot.notice_resent", "Notice sent again"),
                            ("spot.released", "Released"),
                            ("spot.shutdown_sent", "Shutdown sent"),
                            ("spot.forced", "Forced off"),
                            ("spot.terminated", "Terminated"),
                            ("spot.promoted", "Promoted"),
                            ("server.created", "Created"),
                            ("server.pending", "Waiting for room"),
                            ("server.starting", "Starting"),
                            ("server.started", "Started"),
                            ("server.updated", "Changed"),
                            ("server.stop_requested", "Stop requested"),
                            ("server.delete_requested", "Deletion requested"),
                            ("server.shutdown_sent", "Shutdown sent"),
                            ("server.forced", "Forced off"),
                            ("server.stopped", "Stopped"),
                            ("server.failed", "Failed"),
                            ("server.deleted", "Deleted"),
                            ("group.created", "Group created"),
                            ("group.updated", "Group changed"),
                            ("group.short", "Group short of servers"),
                            ("group.member_left", "Left its group"),
                            ("group.deleted", "Group deleted"),
                            ("project.created", "Project created"),
                            ("project.updated", "Project changed"),
                            ("member.invited", "Member invited"),
                            ("member.joined", "Member joined"),
                            ("member.updated", "Role changed"),
                            ("member.removed", "Member removed"),
                            ("member.mfa_reset", "Two-factor sign-in reset"),
                            ("user.updated", "User changed"),
                            ("webhook.disabled", "Webhook disabled"),
                            ("inventory.updated", "Inventory changed"),
                            ("inventory.hold_released", "Held room released"),
                        ],
                        max_length=40,
                    ),
                ),
                ("at", models.DateTimeField()),
                ("server_id", models.CharField(blank=True, max_length=20)),
                ("server_name", models.CharField(blank=True, max_length=63)),
                ("run", models.PositiveIntegerField(null=True)),
                ("actor", models.CharField(max_length=300)),
                ("data", models.JSONField(default=dict)),
                ("staff", models.CharField(blank=True, max_length=254)),
                ("reason", models.TextField(blank=True)),
                (
                    "project",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        to="accounts.project",
                    ),
                ),
            ],
            options={
                "indexes": [
                    models.Index(fields=["project", "id"], name="event_by_project"),
                    models.Index(fields=["project", "type", "id"], name="event_by_type"),
                    models.Index(fields=["server_id", "id"], name="event_by_server"),
                ],
            },
        ),
    ]
