from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = []

    operations = [
        migrations.CreateModel(
            name="Reply",
            fields=[
                ("id", models.CharField(max_length=64, primary_key=True, serialize=False)),
                ("request_digest", models.CharField(max_length=64)),
                ("status", models.PositiveSmallIntegerField()),
                ("sealed_body", models.TextField()),
                ("created_at", models.DateTimeField(db_index=True)),
            ],
        ),
    ]
