from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("servers", "0001_initial"),
    ]

    operations = [
        migrations.AddField(
            model_name="server",
            name="opted_in_at",
            field=models.DateTimeField(null=True),
        ),
    ]
