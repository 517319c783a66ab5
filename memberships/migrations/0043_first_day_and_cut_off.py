from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("memberships", "0042_former_office_names"),
    ]

    operations = [
        migrations.RemoveConstraint(
            model_name="issueditem",
            name="ck_issued_items_status",
        ),
        migrations.AddField(
            model_name="card",
            name="successor_ids",
            field=models.JSONField(
                db_default=[],
                default=list,
                help_text="Whom a manager named at its exit, to share the work.",
            ),
        ),
        migrations.AddField(
            model_name="issueditem",
            name="added_at",
            field=models.DateTimeField(help_text="Only for one that a manager typed.", null=True),
        ),
        migrations.AddField(
            model_name="issueditem",
            name="was_given",
            field=models.BooleanField(
                db_default=True,
                default=True,
                help_text="One that was not is asked for at the exit anyway.",
            ),
        ),
        migrations.AddField(
            model_name="pause",
            name="cut_off_at",
            field=models.DateTimeField(
                help_text="Since then their other accounts are due, and they are told nothing.",
                null=True,
            ),
        ),
        migrations.AlterField(
            model_name="issueditem",
            name="status",
            field=models.CharField(
                choices=[
                    ("ToGive", "To give"),
                    ("Issued", "Issued"),
                    ("Due", "To take back"),
                    ("Returned", "Returned"),
                    ("WrittenOff", "Written off"),
                ],
                default="Issued",
                max_length=16,
            ),
        ),
        migrations.AlterField(
            model_name="job",
            name="kind",
            field=models.CharField(
                choices=[
                    ("DueExit", "Due Exit"),
                    ("Closing", "Closing"),
                    ("Terminations", "Terminations"),
                    ("PasswordLink", "Password Link"),
                    ("EmailLink", "Email Link"),
                    ("ChangeAlert", "Change Alert"),
                    ("ReadImport", "Read Import"),
                    ("CompareImport", "Compare Import"),
                    ("ApplyImport", "Apply Import"),
                    ("Export", "Export"),
                    ("Accounts", "Accounts"),
                    ("SystemCalls", "System Calls"),
                ],
                max_length=16,
            ),
        ),
        migrations.AddConstraint(
            model_name="issueditem",
            constraint=models.CheckConstraint(
                condition=models.Q(
                    ("status__in", ["ToGive", "Issued", "Due", "Returned", "WrittenOff"])
                ),
                name="ck_issued_items_status",
            ),
        ),
    ]
