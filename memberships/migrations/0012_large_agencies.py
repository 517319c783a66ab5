from django.contrib.postgres.indexes import GinIndex
from django.db import migrations, models

from memberships.schema import AgencyTrigrams

# Its cost keeps the planner from computing it for every row.
FUNCTION = """
    CREATE FUNCTION agency_trigrams(company uuid, words text) RETURNS integer[]
    LANGUAGE plpgsql IMMUTABLE STRICT COST 100000 AS $$
    BEGIN
        RETURN ARRAY(
            SELECT hashtext(company::text || substr(words, start, 3))
            FROM generate_series(1, length(words) - 2) AS start
        );
    END $$
"""


class Migration(migrations.Migration):
    dependencies = [("memberships", "0011_other_systems")]

    operations = [
        migrations.RemoveIndex("card", "ix_cards_office"),
        migrations.AddIndex(
            "card",
            models.Index(
                fields=["company", "office", "listed_from", "id"], name="ix_cards_by_office"
            ),
        ),
        migrations.RunSQL([FUNCTION], "DROP FUNCTION agency_trigrams"),
        migrations.AddIndex(
            "card", GinIndex(AgencyTrigrams("company", "search_text"), name="ix_cards_agency_text")
        ),
    ]
