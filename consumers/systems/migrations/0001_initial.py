import uuid

import django.db.models.deletion
import django.db.models.functions.datetime
from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = []

    operations = [
        migrations.CreateModel(
            name="System",
            fields=[
                ("id", models.UUIDField(default=uuid.uuid4, primary_key=True, serialize=False)),
                ("company_id", models.UUIDField(db_index=True)),
                ("name", models.CharField(max_length=100)),
                (
                    "kind",
                    models.CharField(
                        choices=[
                            ("Manual", "Manual"),
                            ("Scim", "SCIM 2.0"),
                            ("Bitrix24", "Bitrix24"),
                            ("Yandex360", "Yandex 360"),
                        ],
                        default="Manual",
                        max_length=16,
                    ),
                ),
                ("url", models.CharField(blank=True, max_length=500)),
                (
                    "owner_id",
                    models.UUIDField(
                        help_text="The manager who gets its tasks, while they work here."
                    ),
                ),
                (
                    "usual_since",
                    models.DateTimeField(
                        help_text="Each newcomer since needs an account.", null=True
                    ),
                ),
                (
                    "columns",
                    models.JSONField(
                        default=dict, help_text="Of its last list, by a hash of the headings."
                    ),
                ),
                ("checked_at", models.DateTimeField(null=True)),
                (
                    "is_doubted",
                    models.BooleanField(default=False, help_text="Its list lacks most accounts."),
                ),
                (
                    "created_at",
                    models.DateTimeField(db_default=django.db.models.functions.datetime.Now()),
                ),
                ("sealed_secret", models.TextField(blank=True)),
                ("client_id", models.CharField(blank=True, max_length=254)),
                ("token_url", models.CharField(blank=True, max_length=500)),
                ("missing_rights", models.JSONField(default=list)),
                (
                    "closes_since",
                    models.DateTimeField(help_text="Null while PIN only watches.", null=True),
                ),
                (
                    "closed_lately",
                    models.JSONField(default=list, help_text="The last hour's closings, as times."),
                ),
                (
                    "is_held",
                    models.BooleanField(default=False, help_text="Its closings wait for a head."),
                ),
                (
                    "fault",
                    models.CharField(
                        blank=True,
                        choices=[
                            ("Down", "The system does not answer. PIN keeps trying."),
                            ("Busy", "The system has asked PIN to slow down. PIN keeps trying."),
                            (
                                "Private",
                                "The system's address is not a public one, so PIN does not call it.",
                            ),
                            (
                                "Odd",
                                "PIN cannot make sense of the system's answer. Check its address.",
                            ),
                            ("Incomplete", "The system's list was incomplete, and was not used."),
                            ("TooMany", "The system's list is too long for PIN to read."),
                            ("Rejected", "The system rejects the secret. Connect it again."),
                            ("Forbidden", "The secret has no right to read the list of users."),
                            (
                                "Unpaid",
                                "The system's plan or subscription does not let programs in.",
                            ),
                            (
                                "Refused",
                                "The system refused PIN's request, so a person must see to it.",
                            ),
                            (
                                "NoEffect",
                                "The system agreed, and changed nothing. A person must see to it.",
                            ),
                            (
                                "Sessions",
                                "It is blocked, but a person must sign it out on all its devices.",
                            ),
                            (
                                "NoAccount",
                                "A successor has no account there. Make one, or choose others.",
                            ),
                        ],
                        max_length=16,
                    ),
                ),
                ("failures", models.IntegerField(default=0)),
                ("retry_at", models.DateTimeField(null=True)),
                (
                    "list_fault",
                    models.CharField(
                        blank=True,
                        choices=[
                            ("Down", "The system does not answer. PIN keeps trying."),
                            ("Busy", "The system has asked PIN to slow down. PIN keeps trying."),
                            (
                                "Private",
                                "The system's address is not a public one, so PIN does not call it.",
                            ),
                            (
                                "Odd",
                                "PIN cannot make sense of the system's answer. Check its address.",
                            ),
                            ("Incomplete", "The system's list was incomplete, and was not used."),
                            ("TooMany", "The system's list is too long for PIN to read."),
                            ("Rejected", "The system rejects the secret. Connect it again."),
                            ("Forbidden", "The secret has no right to read the list of users."),
                            (
                                "Unpaid",
                                "The system's plan or subscription does not let programs in.",
                            ),
                            (
                                "Refused",
                                "The system refused PIN's request, so a person must see to it.",
                            ),
                            (
                                "NoEffect",
                                "The system agreed, and changed nothing. A person must see to it.",
                            ),
                            (
                                "Sessions",
                                "It is blocked, but a person must sign it out on all its devices.",
                            ),
                            (
                                "NoAccount",
                                "A successor has no account there. Make one, or choose others.",
                            ),
                        ],
                        max_length=16,
                    ),
                ),
                ("list_failures", models.IntegerField(default=0)),
                (
                    "list_at",
                    models.DateTimeField(help_text="When it is to be listed next.", null=True),
                ),
                (
                    "is_trusted",
                    models.BooleanField(default=False, help_text="Its next list is not doubted."),
                ),
                (
                    "lease",
                    models.UUIDField(
                        help_text="Of the one worker that may call it now.", null=True
                    ),
                ),
                ("leased_until", models.DateTimeField(null=True)),
            ],
            options={
                "db_table": "systems",
            },
        ),
        migrations.CreateModel(
            name="Draft",
            fields=[
                (
                    "system",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        serialize=False,
                        to="systems.system",
                    ),
                ),
                ("content", models.BinaryField()),
                ("created_at", models.DateTimeField()),
            ],
            options={
                "db_table": "system_drafts",
            },
        ),
        migrations.CreateModel(
            name="Account",
            fields=[
                ("id", models.UUIDField(default=uuid.uuid4, primary_key=True, serialize=False)),
                ("company_id", models.UUIDField()),
                (
                    "key",
                    models.CharField(
                        help_text="A hash of the login, which outlives erasure.", max_length=64
                    ),
                ),
                ("login", models.CharField(blank=True, max_length=254)),
                ("name", models.CharField(blank=True, max_length=200)),
                ("phone", models.CharField(blank=True, max_length=16)),
                ("email", models.CharField(blank=True, max_length=254)),
                ("personnel_number", models.CharField(blank=True, max_length=50)),
                ("card_id", models.UUIDField(null=True)),
                ("suggested_card_id", models.UUIDField(null=True)),
                (
                    "is_decided",
                    models.BooleanField(
                        default=False, help_text="So PIN does not link it by itself."
                    ),
                ),
                ("is_ignored", models.BooleanField(default=False)),
                (
                    "is_erased",
                    models.BooleanField(
                        default=False, help_text="It is blanked once it is closed."
                    ),
                ),
                ("closed_at", models.DateTimeField(null=True)),
                ("closed_by", models.UUIDField(help_text="Who gave their word.", null=True)),
                (
                    "confirmed_at",
                    models.DateTimeField(help_text="When a list showed it closed.", null=True),
                ),
                (
                    "came_back_at",
                    models.DateTimeField(
                        help_text="When a list showed it active again.", null=True
                    ),
                ),
                (
                    "is_watched",
                    models.BooleanField(
                        default=False,
                        help_text="Its owner is asked to close it with no press, when it is due.",
                    ),
                ),
                ("asked_at", models.DateTimeField(null=True)),
                (
                    "is_raised",
                    models.BooleanField(
                        default=False, help_text="The heads know that it is overdue."
                    ),
                ),
                ("remote_id", models.CharField(blank=True, max_length=200)),
                (
                    "is_admin",
                    models.BooleanField(default=False, help_text="Or it is the connection's own."),
                ),
                (
                    "is_kept",
                    models.BooleanField(default=False, help_text="A head has left it to a person."),
                ),
                (
                    "is_renamed",
                    models.BooleanField(default=False, help_text="It may be someone else's now."),
                ),
                (
                    "is_pressed",
                    models.BooleanField(
                        default=False, help_text="It is wanted closed, with no exit."
                    ),
                ),
                (
                    "is_approved",
                    models.BooleanField(
                        default=False, help_text="A head has let it past the limit."
                    ),
                ),
                (
                    "is_unsure",
                    models.BooleanField(default=False, help_text="It is to be read afresh."),
                ),
                (
                    "read_at",
                    models.DateTimeField(help_text="When it was last read by itself.", null=True),
                ),
                (
                    "due_at",
                    models.DateTimeField(
                        help_text="Since when PIN has been due to change it.", null=True
                    ),
                ),
                (
                    "called_at",
                    models.DateTimeField(
                        help_text="Set before PIN closes it, until it opens.", null=True
                    ),
                ),
                ("tries", models.IntegerField(default=0, help_text="Calls that changed nothing.")),
                ("next_try_at", models.DateTimeField(null=True)),
                (
                    "refusal",
                    models.CharField(
                        blank=True,
                        choices=[
                            ("Down", "The system does not answer. PIN keeps trying."),
                            ("Busy", "The system has asked PIN to slow down. PIN keeps trying."),
                            (
                                "Private",
                                "The system's address is not a public one, so PIN does not call it.",
                            ),
                            (
                                "Odd",
                                "PIN cannot make sense of the system's answer. Check its address.",
                            ),
                            ("Incomplete", "The system's list was incomplete, and was not used."),
                            ("TooMany", "The system's list is too long for PIN to read."),
                            ("Rejected", "The system rejects the secret. Connect it again."),
                            ("Forbidden", "The secret has no right to read the list of users."),
                            (
                                "Unpaid",
                                "The system's plan or subscription does not let programs in.",
                            ),
                            (
                                "Refused",
                                "The system refused PIN's request, so a person must see to it.",
                            ),
                            (
                                "NoEffect",
                                "The system agreed, and changed nothing. A person must see to it.",
                            ),
                            (
                                "Sessions",
                                "It is blocked, but a person must sign it out on all its devices.",
                            ),
                            (
                                "NoAccount",
                                "A successor has no account there. Make one, or choose others.",
                            ),
                        ],
                        max_length=16,
                    ),
                ),
                (
                    "system",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="accounts",
                        to="systems.system",
                    ),
                ),
            ],
            options={
                "db_table": "system_accounts",
            },
        ),
        migrations.CreateModel(
            name="Handover",
            fields=[
                ("id", models.UUIDField(default=uuid.uuid4, primary_key=True, serialize=False)),
                ("company_id", models.UUIDField(db_index=True)),
                ("card_id", models.UUIDField(db_index=True)),
                (
                    "remote_id",
                    models.CharField(
                        blank=True,
                        help_text="The leaver's. Empty once the connection is dropped.",
                        max_length=200,
                    ),
                ),
                (
                    "successor_ids",
                    models.JSONField(default=list, help_text="With none, the fallback takes all."),
                ),
                (
                    "stage",
                    models.CharField(
                        choices=[
                            ("Moving", "Moving"),
                            ("Done", "Done"),
                            ("Returning", "Returning"),
                            ("Returned", "Returned"),
                        ],
                        default="Moving",
                        max_length=16,
                    ),
                ),
                ("run_at", models.DateTimeField()),
                ("is_stopped", models.BooleanField(default=False)),
                (
                    "fault",
                    models.CharField(
                        blank=True,
                        choices=[
                            ("Down", "The system does not answer. PIN keeps trying."),
                            ("Busy", "The system has asked PIN to slow down. PIN keeps trying."),
                            (
                                "Private",
                                "The system's address is not a public one, so PIN does not call it.",
                            ),
                            (
                                "Odd",
                                "PIN cannot make sense of the system's answer. Check its address.",
                            ),
                            ("Incomplete", "The system's list was incomplete, and was not used."),
                            ("TooMany", "The system's list is too long for PIN to read."),
                            ("Rejected", "The system rejects the secret. Connect it again."),
                            ("Forbidden", "The secret has no right to read the list of users."),
                            (
                                "Unpaid",
                                "The system's plan or subscription does not let programs in.",
                            ),
                            (
                                "Refused",
                                "The system refused PIN's request, so a person must see to it.",
                            ),
                            (
                                "NoEffect",
                                "The system agreed, and changed nothing. A person must see to it.",
                            ),
                            (
                                "Sessions",
                                "It is blocked, but a person must sign it out on all its devices.",
                            ),
                            (
                                "NoAccount",
                                "A successor has no account there. Make one, or choose others.",
                            ),
                        ],
                        max_length=16,
                    ),
                ),
                (
                    "created_at",
                    models.DateTimeField(db_default=django.db.models.functions.datetime.Now()),
                ),
                (
                    "account",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="handovers",
                        to="systems.account",
                    ),
                ),
            ],
            options={
                "db_table": "system_handovers",
            },
        ),
        migrations.CreateModel(
            name="Move",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "kind",
                    models.CharField(
                        choices=[
                            ("deals", "Deals"),
                            ("leads", "Leads"),
                            ("contacts", "Contacts"),
                            ("companies", "Companies"),
                        ],
                        max_length=16,
                    ),
                ),
                ("item_id", models.BigIntegerField()),
                ("successor_id", models.UUIDField()),
                (
                    "holder",
                    models.CharField(
                        blank=True, help_text="Their id there, once sent.", max_length=200
                    ),
                ),
                (
                    "state",
                    models.CharField(
                        choices=[
                            ("Planned", "Planned"),
                            ("Sent", "Sent"),
                            ("Moved", "Moved"),
                            ("Failed", "Failed"),
                            ("Returned", "Returned"),
                            ("Kept", "Kept"),
                        ],
                        default="Planned",
                        max_length=16,
                    ),
                ),
                ("tries", models.IntegerField(default=0, help_text="Calls that did not move it.")),
                (
                    "handover",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="moves",
                        to="systems.handover",
                    ),
                ),
            ],
            options={
                "db_table": "system_moves",
            },
        ),
        migrations.CreateModel(
            name="Need",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("card_id", models.UUIDField(db_index=True)),
                ("is_told", models.BooleanField(default=False)),
                (
                    "is_settled",
                    models.BooleanField(default=False, help_text="It was made, or is not wanted."),
                ),
                (
                    "system",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="needs",
                        to="systems.system",
                    ),
                ),
            ],
            options={
                "db_table": "system_needs",
            },
        ),
        migrations.AddIndex(
            model_name="account",
            index=models.Index(fields=["company_id", "login", "id"], name="ix_system_accounts"),
        ),
        migrations.AddIndex(
            model_name="account",
            index=models.Index(fields=["card_id"], name="ix_system_accounts_card"),
        ),
        migrations.AddConstraint(
            model_name="account",
            constraint=models.UniqueConstraint(fields=("system", "key"), name="ux_system_accounts"),
        ),
        migrations.AddConstraint(
            model_name="account",
            constraint=models.CheckConstraint(
                condition=models.Q(("is_ignored", False), ("card_id", None), _connector="OR"),
                name="ck_system_accounts_ignored",
            ),
        ),
        migrations.AddConstraint(
            model_name="handover",
            constraint=models.UniqueConstraint(
                condition=models.Q(("stage", "Returned"), _negated=True),
                fields=("account", "card_id"),
                name="ux_system_handovers",
            ),
        ),
        migrations.AddConstraint(
            model_name="move",
            constraint=models.UniqueConstraint(
                fields=("handover", "kind", "item_id"), name="ux_system_moves"
            ),
        ),
        migrations.AddConstraint(
            model_name="need",
            constraint=models.UniqueConstraint(
                fields=("system", "card_id"), name="ux_system_needs"
            ),
        ),
    ]
