import django.db.models.functions.datetime
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("webhooks", "0003_names"),
    ]

    operations = [
        migrations.AddField(
            model_name="delivery",
            name="given_up_at",
            field=models.DateTimeField(null=True),
        ),
        migrations.AddField(
            model_name="endpoint",
            name="rests_until",
            field=models.DateTimeField(
                db_default=django.db.models.functions.datetime.Now(),
                help_text="It has asked for a rest.",
            ),
        ),
        migrations.AddField(
            model_name="endpoint",
            name="succeeded_at",
            field=models.DateTimeField(help_text="When it last took a message.", null=True),
        ),
        migrations.AlterField(
            model_name="delivery",
            name="attempt_at",
            field=models.DateTimeField(
                db_default=django.db.models.functions.datetime.Now(),
                help_text="Null once it is over.",
                null=True,
            ),
        ),
        migrations.AddIndex(
            model_name="delivery",
            index=models.Index(
                condition=models.Q(("given_up_at__isnull", False)),
                fields=["endpoint"],
                name="ix_webhooks_given_up",
            ),
        ),
        migrations.RunSQL(
            """
            UPDATE webhook_endpoints endpoint SET succeeded_at = (
                SELECT max(at) FROM webhook_attempts
                JOIN webhook_deliveries delivery ON delivery.id = delivery_id
                WHERE endpoint_id = endpoint.id AND status BETWEEN 200 AND 299
            )
            """,
            migrations.RunSQL.noop,
        ),
    ]
