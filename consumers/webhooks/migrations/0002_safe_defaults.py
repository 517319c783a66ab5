from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("webhooks", "0001_initial"),
    ]

    operations = [
        migrations.AddField(
            model_name="endpoint",
            name="expired_at",
            field=models.DateTimeField(help_text="When what it was owed was dropped.", null=True),
        ),
    ]
