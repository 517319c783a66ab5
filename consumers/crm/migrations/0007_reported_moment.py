from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("crm", "0006_second_record"),
    ]

    operations = [
        migrations.AddField(
            model_name="reporteddeal",
            name="said_at",
            field=models.DateTimeField(
                help_text="As reported, if that was ahead of our clock.", null=True
            ),
        ),
    ]
