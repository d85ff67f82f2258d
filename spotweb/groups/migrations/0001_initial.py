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
            name="Bookmark",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("event_id", models.BigIntegerField()),
            ],
        ),
        migrations.CreateModel(
            name="Returning",
            fields=[],
            options={
                "verbose_name": "server coming back",
                "verbose_name_plural": "servers coming back",
                "proxy": True,
                "indexes": [],
                "constraints": [],
            },
            bases=("servers.server",),
        ),
        migrations.CreateModel(
            name="Group",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("name", models.CharField(max_length=63, verbose_name="name")),
                ("size", models.PositiveIntegerField(verbose_name="size")),
                ("created_at", models.DateTimeField(verbose_name="created")),
                ("pools", models.JSONField(default=list, verbose_name="pools")),
                ("spot", models.BooleanField(default=False, verbose_name="spot")),
                (
                    "preemption",
                    models.CharField(
                        blank=True,
                        choices=[("stop", "Stop"), ("delete", "Delete")],
                        max_length=6,
                        verbose_name="policy",
                    ),
                ),
                ("fallback_seconds", models.PositiveIntegerField(null=True, verbose_name="fall back after (s)")),
                ("notes", models.TextField(blank=True, verbose_name="notes")),
                ("ssh_keys", models.JSONField(default=list)),
                ("sealed_user_data", models.TextField(blank=True)),
                ("due_at", models.DateTimeField(null=True, verbose_name="next try")),
                ("looked_at", models.DateTimeField()),
                (
                    "shortage",
                    models.CharField(
                        blank=True,
                        choices=[
                            ("no_capacity", "No room"),
                            ("quota_exceeded", "Quota reached"),
                            ("project_suspended", "Project suspended"),
                            ("invalid", "Template out of date"),
                            ("reclaimed_repeatedly", "Replacements keep being reclaimed"),
                            ("failing_repeatedly", "Replacements keep failing"),
                            ("error", "Internal error"),
                        ],
                        max_length=30,
                        verbose_name="shortage",
                    ),
                ),
                ("why_short", models.TextField(blank=True, verbose_name="why it is short")),
                ("short_since", models.DateTimeField(null=True, verbose_name="short since")),
                ("strikes", models.PositiveIntegerField(default=0)),
                ("struck_at", models.DateTimeField(null=True)),
                ("held", models.PositiveIntegerField(default=0)),
                ("held_until", models.DateTimeField(null=True)),
                (
                    "held_for",
                    models.CharField(
                        blank=True,
                        choices=[
                            ("no_capacity", "No room"),
                            ("quota_exceeded", "Quota reached"),
                            ("project_suspended", "Project suspended"),
                            ("invalid", "Template out of date"),
                            ("reclaimed_repeatedly", "Replacements keep being reclaimed"),
                            ("failing_repeatedly", "Replacements keep failing"),
                            ("error", "Internal error"),
                        ],
                        max_length=30,
                    ),
                ),
                (
                    "image",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="fleet.image",
                        verbose_name="image",
                    ),
                ),
                (
                    "plan",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="fleet.plan",
                        verbose_name="plan",
                    ),
                ),
                (
                    "project",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="accounts.project",
                        verbose_name="project",
                    ),
                ),
            ],
            options={
                "verbose_name": "instance group",
                "verbose_name_plural": "instance groups",
                "indexes": [
                    models.Index(condition=models.Q(("due_at__isnull", False)), fields=["due_at"], name="group_due")
                ],
                "constraints": [models.UniqueConstraint(fields=("project", "name"), name="one_group_per_name")],
            },
        ),
    ]
