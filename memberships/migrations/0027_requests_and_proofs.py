import uuid

import django.db.models.deletion
import django.db.models.fields.json
from django.conf import settings
from django.db import migrations, models

import memberships.models.join_request
import memberships.models.user


class Migration(migrations.Migration):
    dependencies = [
        ("memberships", "0026_staff_comparison"),
    ]

    operations = [
        migrations.CreateModel(
            name="JoinLink",
            fields=[
                ("id", models.UUIDField(default=uuid.uuid4, primary_key=True, serialize=False)),
                (
                    "token",
                    models.CharField(
                        default=memberships.models.join_request.new_token,
                        max_length=32,
                        unique=True,
                    ),
                ),
                ("created_at", models.DateTimeField()),
            ],
            options={
                "db_table": "join_links",
            },
        ),
        migrations.CreateModel(
            name="JoinRequest",
            fields=[
                ("id", models.UUIDField(default=uuid.uuid4, primary_key=True, serialize=False)),
                ("full_name", models.CharField(max_length=200, verbose_name="name")),
                ("phone", memberships.models.user.PhoneField(max_length=16, verbose_name="phone")),
                (
                    "status",
                    models.CharField(
                        choices=[
                            ("Pending", "Awaiting an answer"),
                            ("Approved", "Approved"),
                            ("Declined", "Declined"),
                            ("Withdrawn", "Withdrawn"),
                            ("Expired", "Expired"),
                            ("Closed", "Closed with no answer"),
                        ],
                        default="Pending",
                        max_length=16,
                    ),
                ),
                ("created_at", models.DateTimeField()),
                ("expires_at", models.DateTimeField()),
                ("closed_at", models.DateTimeField(null=True)),
            ],
            options={
                "db_table": "join_requests",
            },
        ),
        migrations.CreateModel(
            name="Proof",
            fields=[
                ("id", models.UUIDField(default=uuid.uuid4, primary_key=True, serialize=False)),
                (
                    "shows",
                    models.CharField(
                        choices=[("Current", "For a client"), ("Record", "For the next agency")],
                        max_length=16,
                    ),
                ),
                ("has_statistics", models.BooleanField(default=False)),
                (
                    "token",
                    models.CharField(
                        default=memberships.models.join_request.new_token,
                        max_length=32,
                        unique=True,
                    ),
                ),
                ("times_opened", models.BigIntegerField(default=0)),
                ("created_at", models.DateTimeField()),
            ],
            options={
                "db_table": "proofs",
            },
        ),
        migrations.AddIndex(
            model_name="auditentry",
            index=models.Index(
                django.db.models.fields.json.KeyTransform("requestId", "data"),
                condition=models.Q(("data__has_key", "requestId")),
                name="ix_audit_log_request",
            ),
        ),
        migrations.AddField(
            model_name="joinlink",
            name="company",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.PROTECT,
                related_name="join_links",
                to="memberships.company",
            ),
        ),
        migrations.AddField(
            model_name="joinlink",
            name="office",
            field=models.ForeignKey(
                null=True,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="join_links",
                to="memberships.office",
            ),
        ),
        migrations.AddField(
            model_name="joinrequest",
            name="company",
            field=models.ForeignKey(
                db_index=False,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="+",
                to="memberships.company",
            ),
        ),
        migrations.AddField(
            model_name="joinrequest",
            name="invitation",
            field=models.ForeignKey(
                db_index=False,
                help_text="The one that its approval wrote.",
                null=True,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="+",
                to="memberships.invitation",
            ),
        ),
        migrations.AddField(
            model_name="joinrequest",
            name="office",
            field=models.ForeignKey(
                null=True,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="join_requests",
                to="memberships.office",
            ),
        ),
        migrations.AddField(
            model_name="joinrequest",
            name="user",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.PROTECT,
                related_name="join_requests",
                to=settings.AUTH_USER_MODEL,
            ),
        ),
        migrations.AddField(
            model_name="proof",
            name="membership",
            field=models.ForeignKey(
                db_index=False,
                null=True,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="+",
                to="memberships.membership",
            ),
        ),
        migrations.AddField(
            model_name="proof",
            name="user",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.PROTECT,
                related_name="proofs",
                to=settings.AUTH_USER_MODEL,
            ),
        ),
        migrations.AddIndex(
            model_name="joinrequest",
            index=models.Index(
                fields=["company", "created_at", "id"], name="ix_join_requests_company"
            ),
        ),
        migrations.AddIndex(
            model_name="joinrequest",
            index=models.Index(
                condition=models.Q(("status", "Pending")),
                fields=["expires_at"],
                name="ix_join_requests_expiry",
            ),
        ),
        migrations.AddConstraint(
            model_name="joinrequest",
            constraint=models.CheckConstraint(
                condition=models.Q(
                    (
                        "status__in",
                        ["Pending", "Approved", "Declined", "Withdrawn", "Expired", "Closed"],
                    )
                ),
                name="ck_join_requests_status",
            ),
        ),
        migrations.AddConstraint(
            model_name="joinrequest",
            constraint=models.UniqueConstraint(
                condition=models.Q(("status", "Pending")),
                fields=("company", "user"),
                name="ux_join_requests_pending",
            ),
        ),
        migrations.AddConstraint(
            model_name="proof",
            constraint=models.CheckConstraint(
                condition=models.Q(
                    models.Q(
                        ("has_statistics", False),
                        ("membership__isnull", False),
                        ("shows", "Current"),
                    ),
                    models.Q(("membership", None), ("shows", "Record")),
                    _connector="OR",
                ),
                name="ck_proofs_kind",
            ),
        ),
    ]
