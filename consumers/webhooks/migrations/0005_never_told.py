from django.db import migrations, models
from django.db.models.functions import Now

# The lines that left their receipts when a webhook was switched off come back, unless it is gone.
NEVER_TOLD = """
    UPDATE exit_confirmations SET never_told_at = released_at, released_at = NULL
    WHERE confirmed_at IS NULL AND released_at IS NOT NULL
      AND system IN (SELECT 'webhook:' || id FROM webhook_endpoints)
"""
GIVEN_UP = """
    UPDATE exit_confirmations SET never_told_at = given_up_at FROM webhook_deliveries
    WHERE confirmed_at IS NULL AND given_up_at IS NOT NULL AND system = 'webhook:' || endpoint_id
      AND body::json -> 'data' ->> 'Status' = 'Left'
      AND body::json -> 'data' ->> 'MembershipId' = membership_id::text
"""


class Migration(migrations.Migration):
    dependencies = [("webhooks", "0004_rests_and_giving_up"), ("memberships", "0030_decisions")]

    operations = [
        migrations.AddField(
            "endpoint",
            "closed_at",
            models.DateTimeField(
                help_text="When its agency closed. It hears of that, and is then deleted.",
                null=True,
            ),
        ),
        migrations.AddField(
            "endpoint",
            "vouched_at",
            models.DateTimeField(db_default=Now(), help_text="When it became its maker's."),
        ),
        migrations.RunSQL([NEVER_TOLD, GIVEN_UP], migrations.RunSQL.noop),
    ]
