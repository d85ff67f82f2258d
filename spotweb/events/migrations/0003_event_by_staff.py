from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("events", "0002_webhook_events")]

    operations = [
        migrations.AddIndex(
            model_name="event",
            index=models.Index(condition=models.Q(("staff__gt", "")), fields=["id"], name="event_by_staff"),
        ),
    ]
