import django.db.models.deletion
import django.db.models.functions.datetime
from django.conf import settings
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("memberships", "0020_chosen_language_and_form_session"),
    ]

    operations = [
        migrations.CreateModel(
            name="ErasedIdentity",
            fields=[
                (
                    "digest",
                    models.CharField(
                        help_text="Of its `sub`, keyed.",
                        max_length=64,
                        primary_key=True,
                        serialize=False,
                    ),
                ),
                ("erased_at", models.DateTimeField()),
            ],
            options={
                "db_table": "erased_identities",
            },
        ),
        migrations.CreateModel(
            name="IdentityKey",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("issuer", models.TextField()),
                ("sealed_secret", models.TextField()),
            ],
            options={
                "db_table": "identity_keys",
            },
        ),
        migrations.CreateModel(
            name="OidcSession",
            fields=[
                (
                    "id",
                    models.UUIDField(
                        help_text="A hash of its `sub` and `sid`.",
                        primary_key=True,
                        serialize=False,
                    ),
                ),
                ("first_seen_at", models.DateTimeField()),
            ],
            options={
                "db_table": "outside_sessions",
            },
        ),
        migrations.AddField(
            model_name="card",
            name="former_holder",
            field=models.ForeignKey(
                help_text="For a period from a file: whose its number was, once they have given that up.",
                null=True,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="+",
                to=settings.AUTH_USER_MODEL,
            ),
        ),
        migrations.AddField(
            model_name="invitation",
            name="former_holder",
            field=models.ForeignKey(
                help_text="Its addressee, once they have given up the number.",
                null=True,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="+",
                to=settings.AUTH_USER_MODEL,
            ),
        ),
        migrations.AddField(
            model_name="oidclink",
            name="is_by_phone",
            field=models.BooleanField(
                db_default=True,
                default=True,
                help_text="It then ends if an operator changes the phone.",
            ),
        ),
        migrations.AddField(
            model_name="signingkey",
            name="signs_from",
            field=models.DateTimeField(
                db_default=django.db.models.functions.datetime.Now(),
                help_text="It is published before that.",
            ),
        ),
        migrations.AlterField(
            model_name="signingkey",
            name="retired_at",
            field=models.DateTimeField(help_text="When the next one begins to sign.", null=True),
        ),
    ]
