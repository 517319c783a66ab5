from django.contrib.postgres.operations import AddIndexConcurrently
from django.db import migrations, models


class Migration(migrations.Migration):
    atomic = False

    dependencies = [
        ("webhooks", "0005_never_told"),
    ]

    operations = [
        AddIndexConcurrently(
            model_name="delivery",
            index=models.Index(
                condition=models.Q(("topic", "pin.identity.users.v1")),
                fields=["lane"],
                name="ix_webhooks_users",
            ),
        ),
    ]
