import uuid

import django.contrib.postgres.fields
import django.db.models.deletion
import django.db.models.functions.comparison
import django.db.models.functions.text
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("memberships", "0022_ways_in_data"),
    ]

    operations = [
        migrations.AddField(
            model_name="invitation",
            name="has_lent_name",
            field=models.BooleanField(
                db_default=False, default=False, help_text="The account that accepted it had none."
            ),
        ),
        migrations.CreateModel(
            name="Office",
            fields=[
                ("id", models.UUIDField(default=uuid.uuid4, primary_key=True, serialize=False)),
                ("name", models.CharField(max_length=100, verbose_name="title")),
                ("key", models.TextField(help_text="`key_of` its name.")),
                ("is_closed", models.BooleanField(default=False)),
            ],
            options={
                "verbose_name": "office",
                "verbose_name_plural": "offices",
                "db_table": "offices",
            },
        ),
        migrations.CreateModel(
            name="Posting",
            fields=[
                ("id", models.UUIDField(default=uuid.uuid4, primary_key=True, serialize=False)),
                ("since", models.DateTimeField()),
                ("until", models.DateTimeField(null=True)),
                (
                    "began_by",
                    models.CharField(
                        choices=[
                            ("Join", "Join"),
                            ("Transfer", "Transfer"),
                            ("Removal", "Removal"),
                            ("Exit", "Exit"),
                        ],
                        max_length=16,
                    ),
                ),
                (
                    "ended_by",
                    models.CharField(
                        blank=True,
                        choices=[
                            ("Join", "Join"),
                            ("Transfer", "Transfer"),
                            ("Removal", "Removal"),
                            ("Exit", "Exit"),
                        ],
                        max_length=16,
                    ),
                ),
                ("version", models.BigIntegerField(default=1)),
            ],
            options={
                "db_table": "office_postings",
            },
        ),
        migrations.RemoveConstraint(
            model_name="invitation",
            name="ck_company_invitations_role",
        ),
        migrations.RemoveConstraint(
            model_name="roleassignment",
            name="ck_role_assignments_scope",
        ),
        migrations.RemoveIndex(
            model_name="card",
            name="ix_cards_by_office",
        ),
        migrations.SeparateDatabaseAndState(  # The column keeps its name.
            state_operations=[
                migrations.RenameField("card", "office", "office_name"),
                migrations.AlterField(
                    model_name="card",
                    name="office_name",
                    field=models.CharField(
                        blank=True, db_column="office", max_length=100, verbose_name="office"
                    ),
                ),
                migrations.AlterField(
                    model_name="card",
                    name="search_text",
                    field=models.GeneratedField(
                        db_persist=True,
                        expression=django.db.models.functions.text.Replace(
                            django.db.models.functions.text.Lower(
                                django.db.models.functions.comparison.Collate(
                                    django.db.models.functions.text.Concat(
                                        "full_name",
                                        models.Value(" "),
                                        "personnel_number",
                                        models.Value(" "),
                                        "office_name",
                                    ),
                                    "und-x-icu",
                                )
                            ),
                            models.Value("ё"),
                            models.Value("е"),
                        ),
                        output_field=models.TextField(),
                    ),
                ),
            ]
        ),
        migrations.AddField(
            model_name="invitation",
            name="office_ids",
            field=django.contrib.postgres.fields.ArrayField(
                base_field=models.UUIDField(),
                db_default=[],
                default=list,
                help_text="For the head of an office.",
                size=None,
            ),
        ),
        migrations.AddField(
            model_name="roleassignment",
            name="office_ids",
            field=django.contrib.postgres.fields.ArrayField(
                base_field=models.UUIDField(),
                db_default=[],
                default=list,
                help_text="For the head of an office.",
                size=None,
            ),
        ),
        migrations.AlterField(
            model_name="invitation",
            name="role",
            field=models.CharField(
                choices=[
                    ("investor", "Investor"),
                    ("agent", "Agent"),
                    ("agency_head", "Head"),
                    ("agency_admin", "Administrator"),
                    ("office_head", "Head of an office"),
                ],
                db_default="agent",
                max_length=16,
                verbose_name="role",
            ),
        ),
        migrations.AlterField(
            model_name="roleassignment",
            name="role",
            field=models.CharField(
                choices=[
                    ("investor", "Investor"),
                    ("agent", "Agent"),
                    ("agency_head", "Head"),
                    ("agency_admin", "Administrator"),
                    ("office_head", "Head of an office"),
                ],
                max_length=16,
                verbose_name="role",
            ),
        ),
        migrations.AddConstraint(
            model_name="roleassignment",
            constraint=models.CheckConstraint(
                condition=models.Q(
                    models.Q(
                        ("company", None),
                        ("role__in", ["investor", "agent"]),
                        ("scope", "Platform"),
                    ),
                    models.Q(
                        ("company__isnull", False),
                        ("role__in", ["agent", "agency_head", "agency_admin", "office_head"]),
                        ("scope", "Organization"),
                    ),
                    _connector="OR",
                ),
                name="ck_role_assignments_scope",
            ),
        ),
        migrations.AddConstraint(
            model_name="roleassignment",
            constraint=models.CheckConstraint(
                condition=models.Q(("role", "office_head"), ("office_ids", []), _connector="XOR"),
                name="ck_role_assignments_offices",
            ),
        ),
        migrations.AddField(
            model_name="office",
            name="company",
            field=models.ForeignKey(
                db_index=False,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="offices",
                to="memberships.company",
            ),
        ),
        migrations.AddField(
            model_name="card",
            name="latest_office",
            field=models.ForeignKey(
                db_index=False,
                help_text="That of its owner's latest card in the agency. Its heads see all their cards.",
                null=True,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="+",
                to="memberships.office",
            ),
        ),
        migrations.AddField(
            model_name="invitation",
            name="office",
            field=models.ForeignKey(
                help_text="For the new card. Once it is accepted, it follows that card's `latest_office`.",
                null=True,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="+",
                to="memberships.office",
            ),
        ),
        migrations.AddField(
            model_name="card",
            name="office",
            field=models.ForeignKey(
                db_index=False,
                help_text="Of its last posting.",
                null=True,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="cards",
                to="memberships.office",
            ),
        ),
        migrations.AddIndex(
            model_name="card",
            index=models.Index(
                fields=["company", "office", "listed_from", "id"], name="ix_cards_office"
            ),
        ),
        migrations.AddIndex(
            model_name="card",
            index=models.Index(
                fields=["latest_office", "listed_from", "id"], name="ix_cards_latest_office"
            ),
        ),
        migrations.AddConstraint(
            model_name="invitation",
            constraint=models.CheckConstraint(
                condition=models.Q(
                    ("role__in", ["agent", "agency_head", "agency_admin", "office_head"])
                ),
                name="ck_company_invitations_role",
            ),
        ),
        migrations.AddField(
            model_name="posting",
            name="card",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.CASCADE,
                related_name="postings",
                to="memberships.card",
            ),
        ),
        migrations.AddField(
            model_name="posting",
            name="office",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.PROTECT,
                related_name="postings",
                to="memberships.office",
            ),
        ),
        migrations.AddConstraint(
            model_name="office",
            constraint=models.UniqueConstraint(fields=("company", "key"), name="ux_offices_name"),
        ),
        migrations.AddConstraint(
            model_name="posting",
            constraint=models.UniqueConstraint(
                condition=models.Q(("until", None)), fields=("card",), name="ux_postings_open"
            ),
        ),
        migrations.AddConstraint(
            model_name="posting",
            constraint=models.CheckConstraint(
                condition=models.Q(
                    models.Q(("ended_by", ""), ("until", None)),
                    models.Q(
                        models.Q(("ended_by", ""), _negated=True), ("until__gte", models.F("since"))
                    ),
                    _connector="OR",
                ),
                name="ck_postings_end",
            ),
        ),
    ]
