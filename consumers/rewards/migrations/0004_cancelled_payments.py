from django.db import migrations, models

STATUS_FOLLOWS_BALANCE = """
    UPDATE rewards_commissions deal
    SET status = CASE deal.status WHEN 'Paid' THEN 'Accrued' ELSE 'Paid' END
    WHERE status IN ('Accrued', 'Paid') AND (status = 'Accrued') <> (
        SELECT deal.amount + coalesce(sum(CASE kind WHEN 'Adjustment' THEN amount ELSE -amount END), 0) > 0
        FROM rewards_ledger WHERE commission_id = deal.id
    )
"""


class Migration(migrations.Migration):
    dependencies = [
        ("rewards", "0003_refunds"),
    ]

    operations = [
        migrations.AlterField(
            model_name="ledgerentry",
            name="kind",
            field=models.CharField(
                choices=[
                    ("Adjustment", "Adjustment"),
                    ("Payment", "Payment"),
                    ("Refund", "Refund"),
                    ("CancelledPayment", "Cancelled payment"),
                ],
                max_length=16,
            ),
        ),
        migrations.RunSQL(STATUS_FOLLOWS_BALANCE, migrations.RunSQL.noop),
    ]
