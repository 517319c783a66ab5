from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("notifications", "0005_turns"),
    ]

    operations = [
        migrations.AddField(
            model_name="notification",
            name="card_id",
            field=models.UUIDField(null=True),
        ),
    ]
