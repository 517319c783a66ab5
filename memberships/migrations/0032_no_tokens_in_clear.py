from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("memberships", "0031_decisions_data")]

    operations = [
        step
        for model in ("joinlink", "proof")
        for step in [
            migrations.RemoveField(model, "token"),
            migrations.AlterField(model, "digest", models.CharField(max_length=64, unique=True)),
            migrations.AlterField(model, "sealed_token", models.TextField()),
        ]
    ]
