from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("memberships", "0043_first_day_and_cut_off"),
    ]

    operations = [
        migrations.AddField(
            model_name="company",
            name="hides_work",
            field=models.BooleanField(
                db_default=False,
                default=False,
                help_text="The back-office's menu has no Work and money.",
            ),
        ),
    ]
