from django.db import migrations


class Migration(migrations.Migration):
    dependencies = [("outbox", "0006_second_record")]

    # The table keeps its name, which SQL functions and earlier backups know.
    operations = [
        migrations.SeparateDatabaseAndState(
            state_operations=[migrations.RenameModel("Life", "Installation")]
        )
    ]
