from django.db import migrations


def foreign_key(name, column, table):
    return migrations.RunSQL(
        f"ALTER TABLE agent_memberships ADD CONSTRAINT {name}"
        f" FOREIGN KEY ({column}) REFERENCES {table} (id) ON DELETE RESTRICT",
        f"ALTER TABLE agent_memberships DROP CONSTRAINT {name}",
    )


class Migration(migrations.Migration):
    """Django cannot name a foreign key, and the platform's specification names these two."""

    dependencies = [("memberships", "0001_initial")]

    operations = [
        foreign_key("fk_agent_memberships_user", "agent_user_id", "users"),
        foreign_key("fk_agent_memberships_company", "company_id", "companies"),
    ]
