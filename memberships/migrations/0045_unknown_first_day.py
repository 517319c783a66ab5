from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("memberships", "0044_hidden_work"),
    ]

    operations = [
        migrations.AddField(
            model_name="card",
            name="start_is_unknown",
            field=models.BooleanField(
                db_default=False, default=False, help_text="It was imported with no first day."
            ),
        ),
    ]
