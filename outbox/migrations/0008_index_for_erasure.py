from django.contrib.postgres.operations import AddIndexConcurrently
from django.db import migrations, models


class Migration(migrations.Migration):
    atomic = False

    dependencies = [
        ("outbox", "0007_installation"),
    ]

    operations = [
        AddIndexConcurrently(
            model_name="message",
            index=models.Index(
                condition=models.Q(("topic", "pin.identity.users.v1")),
                fields=["key"],
                name="ix_outbox_users",
            ),
        ),
    ]
