from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("servers", "0001_initial"),
    ]

    operations = [
        migrations.CreateModel(
            name="Letter",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("recipient", models.EmailField(max_length=254, verbose_name="recipient")),
                ("language", models.CharField(blank=True, max_length=10)),
                ("sealed_message", models.TextField(blank=True)),
                (
                    "result",
                    models.CharField(
                        choices=[
                            ("waiting", "Waiting"),
                            ("sent", "Accepted by the mail server"),
                            ("kept", "Kept, not sent"),
                            ("retrying", "Failed, retrying"),
                            ("failed", "Failed"),
                        ],
                        db_index=True,
                        default="waiting",
                        max_length=8,
                        verbose_name="result",
                    ),
                ),
                ("created_at", models.DateTimeField(verbose_name="created")),
                ("accepted_at", models.DateTimeField(null=True, verbose_name="accepted")),
                ("attempts", models.PositiveIntegerField(default=0, verbose_name="attempts")),
                ("error", models.TextField(blank=True, verbose_name="error")),
                ("runs", models.ManyToManyField(related_name="letters", to="servers.run")),
            ],
        ),
    ]
