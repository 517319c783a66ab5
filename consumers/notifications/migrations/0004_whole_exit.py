from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("notifications", "0003_offices"),
    ]

    operations = [
        migrations.AddField(
            model_name="notification",
            name="count",
            field=models.IntegerField(null=True),
        ),
    ]
