from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("notifications", "0002_bad_day"),
    ]

    operations = [
        migrations.AddField(
            model_name="notification",
            name="office_id",
            field=models.UUIDField(null=True),
        ),
    ]
