from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("crm", "0002_bad_day"),
    ]

    operations = [
        migrations.AddIndex(
            model_name="process",
            index=models.Index(
                condition=models.Q(("status", "Active")),
                fields=["origin_agency_company_id", "created_at", "id"],
                name="ix_crm_processes_live",
            ),
        ),
    ]
