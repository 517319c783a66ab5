import django.db.models.deletion
from django.conf import settings
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("memberships", "0027_requests_and_proofs"),
    ]

    operations = [
        migrations.CreateModel(
            name="ChangeAlert",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("phone", models.CharField(max_length=16)),
                (
                    "is_about_phone",
                    models.BooleanField(help_text="Or else about the link to the issuer."),
                ),
                ("attempt_at", models.DateTimeField(db_index=True)),
                ("expires_at", models.DateTimeField()),
            ],
            options={
                "db_table": "change_alerts",
            },
        ),
        migrations.AddField(
            model_name="company",
            name="external_id",
            field=models.CharField(
                help_text="The platform's own id for it.", max_length=255, null=True
            ),
        ),
        migrations.AddField(
            model_name="servicecredential",
            name="is_source",
            field=models.BooleanField(
                db_default=False,
                default=False,
                help_text="Of the system that owns people's profiles.",
            ),
        ),
        migrations.AddField(
            model_name="user",
            name="external_id",
            field=models.CharField(
                help_text="The platform's own id for it.", max_length=255, null=True
            ),
        ),
        migrations.AddConstraint(
            model_name="company",
            constraint=models.UniqueConstraint(
                condition=models.Q(("external_id__isnull", False)),
                fields=("external_id",),
                name="ux_companies_external_id",
            ),
        ),
        migrations.AddConstraint(
            model_name="user",
            constraint=models.UniqueConstraint(
                condition=models.Q(("external_id__isnull", False)),
                fields=("external_id",),
                name="ux_users_external_id",
            ),
        ),
        migrations.AddField(
            model_name="changealert",
            name="user",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.PROTECT,
                related_name="+",
                to=settings.AUTH_USER_MODEL,
            ),
        ),
    ]
