from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("notifications", "0006_card_id"),
    ]

    operations = [
        migrations.AddField(
            model_name="notification",
            name="amount",
            field=models.DecimalField(decimal_places=2, max_digits=20, null=True),
        ),
    ]
