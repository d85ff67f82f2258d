import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("accounts", "0001_initial"),
    ]

    operations = [
        migrations.CreateModel(
            name="Span",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("server_id", models.CharField(max_length=20)),
                ("server_name", models.CharField(max_length=63)),
                ("run", models.PositiveIntegerField(null=True)),
                ("plan", models.CharField(max_length=63)),
                ("spot", models.BooleanField()),
                ("hourly_price", models.DecimalField(decimal_places=6, max_digits=14)),
                ("standard_price", models.DecimalField(decimal_places=6, max_digits=14)),
                ("started_at", models.DateTimeField()),
                ("ended_at", models.DateTimeField(null=True)),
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
            options={
                "indexes": [
                    models.Index(fields=["project", "ended_at", "started_at"], name="span_by_project"),
                    models.Index(fields=["server_id"], name="span_by_server"),
                ],
                "constraints": [
                    models.UniqueConstraint(
                        condition=models.Q(("ended_at", None)), fields=("server_id",), name="one_open_span_per_server"
                    ),
                    models.CheckConstraint(
                        condition=models.Q(("ended_at__gte", models.F("started_at"))), name="span_runs_forward"
                    ),
                ],
            },
        ),
    ]
