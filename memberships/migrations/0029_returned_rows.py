from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("memberships", "0028_source_keys"),
    ]

    operations = [
        migrations.AddField(
            model_name="importrow",
            name="is_returned",
            field=models.BooleanField(
                db_default=False, default=False, help_text="It comes from a download of bad rows."
            ),
        ),
    ]
