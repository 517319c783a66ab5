import django.contrib.postgres.fields
import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("memberships", "0025_whole_exit"),
    ]

    operations = [
        migrations.CreateModel(
            name="ImportMemory",
            fields=[
                (
                    "company",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.PROTECT,
                        primary_key=True,
                        related_name="+",
                        serialize=False,
                        to="memberships.company",
                    ),
                ),
                (
                    "layouts",
                    models.JSONField(
                        default=list, help_text="Each a `memory.Layout`, newest first."
                    ),
                ),
                (
                    "meanings",
                    models.JSONField(
                        default=list,
                        help_text="Pairs of a phrase's hash and its meaning. A phrase may be personal.",
                    ),
                ),
            ],
            options={
                "db_table": "staff_import_memory",
            },
        ),
        migrations.AddField(
            model_name="card",
            name="position",
            field=models.CharField(
                blank=True, db_default="", default="", max_length=100, verbose_name="position"
            ),
        ),
        migrations.AddField(
            model_name="company",
            name="agent_positions",
            field=django.contrib.postgres.fields.ArrayField(
                base_field=models.TextField(),
                db_default=[],
                default=list,
                help_text="Whom an import takes for agents. While it is empty, that is guessed.",
                size=None,
            ),
        ),
        migrations.AddField(
            model_name="importrow",
            name="has_left",
            field=models.BooleanField(
                db_default=False, default=False, help_text="Even with no date."
            ),
        ),
        migrations.AddField(
            model_name="importrow",
            name="is_history",
            field=models.BooleanField(
                db_default=False, default=False, help_text="The file also has this leaver at work."
            ),
        ),
        migrations.AddField(
            model_name="importrow",
            name="matched_id",
            field=models.UUIDField(help_text="The card that the row is about.", null=True),
        ),
        migrations.AddField(
            model_name="invitation",
            name="was_unsent",
            field=models.BooleanField(
                db_default=False,
                default=False,
                help_text="Revoked with its import, before its SMS went.",
            ),
        ),
        migrations.AlterField(
            model_name="importrow",
            name="outcome",
            field=models.CharField(
                blank=True,
                choices=[
                    ("Dismissed", "Dismissed in the file"),
                    ("Invited", "An invitation"),
                    ("AlreadyInvited", "Already invited"),
                    ("Filled", "Their card is filled in"),
                    ("Past", "A past period"),
                    ("Unchanged", "Already recorded"),
                    ("PassedOver", "Passed over"),
                    ("Conflict", "Not clear who this is"),
                    ("Error", "An error"),
                ],
                max_length=16,
            ),
        ),
        migrations.AlterField(
            model_name="importrow",
            name="previewed",
            field=models.CharField(
                blank=True,
                choices=[
                    ("Dismissed", "Dismissed in the file"),
                    ("Invited", "An invitation"),
                    ("AlreadyInvited", "Already invited"),
                    ("Filled", "Their card is filled in"),
                    ("Past", "A past period"),
                    ("Unchanged", "Already recorded"),
                    ("PassedOver", "Passed over"),
                    ("Conflict", "Not clear who this is"),
                    ("Error", "An error"),
                ],
                db_default="",
                default="",
                max_length=16,
            ),
        ),
    ]
