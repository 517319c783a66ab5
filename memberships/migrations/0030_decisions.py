import django.db.models.deletion
from django.conf import settings
from django.contrib.postgres.fields import ArrayField
from django.db import migrations, models
from django.db.models.functions import Now

KINDS = [
    ("Terminated", "Terminated"),
    ("LeftFirst", "Left First"),
    ("Removed", "Removed"),
    ("Declined", "Declined"),
    ("Left", "Left"),
]
ROLES = [
    ("investor", "Investor"),
    ("agent", "Agent"),
    ("agency_head", "Head"),
    ("agency_admin", "Administrator"),
    ("office_head", "Head of an office"),
]


def protected(to, related_name="+", **options):
    return models.ForeignKey(
        to, django.db.models.deletion.PROTECT, related_name=related_name, db_index=False, **options
    )


class Migration(migrations.Migration):
    dependencies = [("memberships", "0029_returned_rows")]

    operations = [
        migrations.CreateModel(
            name="Decision",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("user", protected(settings.AUTH_USER_MODEL, "decisions")),
                ("company", protected("memberships.company")),
                ("kind", models.CharField(choices=KINDS, max_length=16)),
                (
                    "role",
                    models.CharField(
                        choices=ROLES, help_text="The highest that they lost.", max_length=16
                    ),
                ),
                (
                    "given_back",
                    models.CharField(
                        blank=True,
                        choices=ROLES,
                        db_default="",
                        default="",
                        help_text="The highest role that they have been given since.",
                        max_length=16,
                    ),
                ),
                (
                    "office_ids",
                    ArrayField(
                        models.UUIDField(),
                        db_default=[],
                        default=list,
                        help_text="The offices that they headed, and have not been given back.",
                    ),
                ),
                ("made_at", models.DateTimeField()),
            ],
            options={
                "db_table": "decisions",
                "indexes": [models.Index(fields=["user", "company"], name="ix_decisions_person")],
                "constraints": [
                    models.CheckConstraint(
                        condition=models.Q(kind__in=[kind for kind, _label in KINDS]),
                        name="ck_decisions_kind",
                    ),
                    models.CheckConstraint(
                        condition=models.Q(role__in=[role for role, _label in ROLES[1:]]),
                        name="ck_decisions_role",
                    ),
                ],
            },
        ),
        # In two steps, so that the roles that are held already get no moment.
        migrations.AddField("roleassignment", "given_at", models.DateTimeField(null=True)),
        migrations.AlterField(
            "roleassignment",
            "given_at",
            models.DateTimeField(
                db_default=Now(),
                help_text="Null if it was given before this was recorded.",
                null=True,
            ),
        ),
        migrations.RemoveConstraint("invitation", "ux_company_invitations_pending"),
        migrations.AddConstraint(
            "invitation",
            models.UniqueConstraint(
                condition=models.Q(status="Pending", reinstates=None),
                fields=("phone", "company"),
                name="ux_company_invitations_pending",
            ),
        ),
        migrations.AddConstraint(
            "invitation",
            models.UniqueConstraint(
                condition=models.Q(status="Pending"),
                fields=("reinstates",),
                name="ux_reinstating_pending",
            ),
        ),
        migrations.AddField(
            "card",
            "seen_name",
            models.CharField(
                blank=True,
                db_default="",
                default="",
                help_text="The last name that the agency has seen for this person. Proofs show only this.",
                max_length=200,
            ),
        ),
        migrations.AddField(
            "confirmation",
            "never_told_at",
            models.DateTimeField(help_text="When PIN stopped trying to tell it.", null=True),
        ),
        migrations.AddField(
            "confirmation", "dismissed_by", protected(settings.AUTH_USER_MODEL, null=True)
        ),
        migrations.AlterField(
            "confirmation",
            "released_at",
            models.DateTimeField(
                help_text="When the system was removed, or the line was dismissed.", null=True
            ),
        ),
        migrations.AlterField(
            "erasedidentity",
            "digest",
            models.CharField(
                help_text="Of its `sub` or id, keyed.",
                max_length=64,
                primary_key=True,
                serialize=False,
            ),
        ),
        migrations.AddField(
            "idempotentresponse",
            "sealed_links",
            models.TextField(
                db_default="",
                default="",
                help_text="The body's fields that admit their bearer, as JSON.",
            ),
        ),
        *(
            step
            for model in ("joinlink", "proof")
            for step in [
                migrations.AddField(model, "digest", models.CharField(max_length=64, null=True)),
                migrations.AddField(model, "sealed_token", models.TextField(null=True)),
                migrations.AlterField(model, "token", models.CharField(max_length=32, null=True)),
            ]
        ),
    ]
