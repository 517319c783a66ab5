from django.db import migrations


class Migration(migrations.Migration):
    """When PostgreSQL underestimates a searched name, it starts parallel workers for one page of
    the roster, and that takes several times as long as the page. A setting on the table holds
    behind PgBouncer, where one on the session would not."""

    dependencies = [("memberships", "0002_named_foreign_keys")]

    operations = [
        migrations.RunSQL(
            "ALTER TABLE agent_memberships SET (parallel_workers = 0)",
            "ALTER TABLE agent_memberships RESET (parallel_workers)",
        )
    ]
