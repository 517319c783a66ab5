from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("rewards", "0004_cancelled_payments"),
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
                    ("CancelledRefund", "Cancelled refund"),
                ],
                max_length=16,
            ),
        ),
    ]
