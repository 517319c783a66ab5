import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = []

    operations = [
        migrations.CreateModel(
            name="Chat",
            fields=[
                ("id", models.UUIDField(primary_key=True, serialize=False)),
                ("company_id", models.UUIDField()),
                ("kind", models.TextField()),
            ],
            options={
                "db_table": "messenger_chats",
            },
        ),
        migrations.CreateModel(
            name="Exit",
            fields=[
                ("membership_id", models.UUIDField(primary_key=True, serialize=False)),
                ("ends_at", models.DateTimeField(null=True)),
            ],
            options={
                "db_table": "messenger_exits",
            },
        ),
        migrations.CreateModel(
            name="ChatMember",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("user_id", models.UUIDField(db_index=True)),
                ("membership_id", models.UUIDField(db_index=True, null=True)),
                (
                    "removed_at",
                    models.DateTimeField(help_text="In the future for a deferred exit.", null=True),
                ),
                (
                    "chat",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="members",
                        to="messenger.chat",
                    ),
                ),
            ],
            options={
                "db_table": "messenger_chat_members",
                "constraints": [
                    models.UniqueConstraint(
                        fields=("chat", "user_id", "membership_id"),
                        name="ux_messenger_members",
                        nulls_distinct=False,
                    )
                ],
            },
        ),
    ]
