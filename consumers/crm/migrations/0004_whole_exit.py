from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("crm", "0003_large_agencies"),
    ]

    operations = [
        migrations.AddField(
            model_name="participant",
            name="lost_at_exit",
            field=models.BooleanField(
                db_default=False, default=False, help_text="So a reinstatement gives it back."
            ),
        ),
        migrations.AddField(
            model_name="task",
            name="taken_from",
            field=models.UUIDField(help_text="The membership that had it before.", null=True),
        ),
    ]
