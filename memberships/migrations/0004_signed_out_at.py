from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("memberships", "0003_no_parallel_scans")]

    operations = [
        migrations.AddField(
            model_name="user",
            name="signed_out_at",
            field=models.DateTimeField(help_text="Earlier sign-ins count no more.", null=True),
        ),
        # Or unblocking someone who is blocked today would bring their sessions back.
        migrations.RunSQL(
            "UPDATE users SET signed_out_at = now() WHERE status = 'Blocked'",
            migrations.RunSQL.noop,
        ),
    ]
