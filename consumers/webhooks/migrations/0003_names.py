from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("webhooks", "0002_safe_defaults"),
    ]

    operations = [
        migrations.AddField(
            model_name="endpoint",
            name="name",
            field=models.CharField(blank=True, db_default="", default="", max_length=100),
        ),
    ]
