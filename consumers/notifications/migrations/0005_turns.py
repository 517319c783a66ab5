from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("notifications", "0004_whole_exit"),
    ]

    operations = [
        migrations.AddIndex(
            model_name="delivery",
            index=models.Index(
                condition=models.Q(("status", "Queued")),
                fields=["rank", "company_id", "attempt_at", "id"],
                name="ix_deliveries_turns",
            ),
        ),
    ]
