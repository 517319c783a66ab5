from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("crm", "0005_reported_deals"),
    ]

    operations = [
        migrations.AddField(
            model_name="reporteddeal",
            name="version",
            field=models.BigIntegerField(
                db_default=1, help_text="Higher if a restore lost it once."
            ),
        ),
    ]
