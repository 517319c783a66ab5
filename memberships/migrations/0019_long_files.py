import uuid

import django.db.models.deletion
import phonenumbers
from django.conf import settings
from django.db import migrations, models


def note_regions(apps, schema_editor):
    rows = apps.get_model("memberships", "ImportRow").objects
    found = [
        rows.model(
            id=id_, region=phonenumbers.region_code_for_number(phonenumbers.parse(phone)) or ""
        )
        for id_, phone in rows.exclude(phone="").values_list("id", "phone")
    ]
    rows.bulk_update(found, ["region"], batch_size=500)


class Migration(migrations.Migration):
    dependencies = [
        ("memberships", "0018_access_facts"),
    ]

    operations = [
        migrations.AddField(
            model_name="importrow",
            name="previewed",
            field=models.CharField(
                blank=True,
                choices=[
                    ("Invited", "An invitation"),
                    ("AlreadyInvited", "Already invited"),
                    ("Filled", "Their card is filled in"),
                    ("Past", "A past period"),
                    ("Unchanged", "Already recorded"),
                    ("PassedOver", "Passed over"),
                    ("Error", "An error"),
                ],
                db_default="",
                default="",
                max_length=16,
            ),
        ),
        migrations.AddField(
            model_name="importrow",
            name="region",
            field=models.CharField(
                db_default="", default="", help_text="The phone's.", max_length=3
            ),
        ),
        migrations.AddField(
            model_name="staffimport",
            name="attempt_at",
            field=models.DateTimeField(null=True),
        ),
        migrations.AddField(
            model_name="staffimport",
            name="has_preview",
            field=models.BooleanField(db_default=False, default=False),
        ),
        migrations.AddField(
            model_name="staffimport",
            name="is_long",
            field=models.BooleanField(db_default=False, default=False),
        ),
        migrations.AddField(
            model_name="staffimport",
            name="outline",
            field=models.JSONField(null=True),
        ),
        migrations.AddField(
            model_name="staffimport",
            name="reading_step",
            field=models.SmallIntegerField(
                choices=[
                    (0, "The file is waiting for its turn."),
                    (1, "The file is being opened."),
                    (2, "Its columns are being worked out."),
                    (3, "Its rows are being checked."),
                    (4, "Its rows are being compared with the team."),
                ],
                db_default=0,
                default=0,
            ),
        ),
        migrations.AlterField(
            model_name="staffimport",
            name="stage",
            field=models.CharField(
                choices=[
                    ("Reading", "Being read"),
                    ("Draft", "Not confirmed yet"),
                    ("Running", "In progress"),
                    ("Cancelling", "Its invitations are being revoked"),
                    ("Done", "Done"),
                    ("Stopped", "Stopped"),
                ],
                default="Draft",
                max_length=16,
            ),
        ),
        migrations.CreateModel(
            name="Export",
            fields=[
                ("id", models.UUIDField(default=uuid.uuid4, primary_key=True, serialize=False)),
                ("had_second_factor", models.BooleanField()),
                ("exporter", models.TextField(help_text="The dotted path of its class.")),
                ("options", models.JSONField(help_text="That class's fields.")),
                ("row_ids", models.JSONField(help_text="In the file's order.")),
                ("name", models.TextField()),
                ("file_format", models.CharField(max_length=8)),
                ("language", models.CharField(max_length=8)),
                ("time_zone", models.TextField()),
                ("total", models.IntegerField()),
                ("done", models.IntegerField(default=0)),
                ("content", models.BinaryField(null=True)),
                ("failure", models.TextField(blank=True)),
                (
                    "attempt_at",
                    models.DateTimeField(
                        help_text="Null once it is written, or failed.", null=True
                    ),
                ),
                ("expires_at", models.DateTimeField(db_index=True)),
                (
                    "company",
                    models.ForeignKey(
                        help_text="Null for the platform.",
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="memberships.company",
                    ),
                ),
                (
                    "created_by",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
            ],
            options={
                "db_table": "exports",
            },
        ),
        migrations.RunPython(note_regions, migrations.RunPython.noop),
    ]
