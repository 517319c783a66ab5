from django.db import migrations
from django.db.models import F

from memberships.lib import reasons

TO_CARDS = """
    UPDATE issued_items item SET card_id = card.id
    FROM agent_cards card WHERE card.membership_id = item.membership_id;

    UPDATE termination_batch_lines line SET card_id = card.id
    FROM agent_cards card WHERE card.membership_id = line.membership_id;

    UPDATE agent_cards SET end_reason = 'ByAgreement', listed_reason = 'ByAgreement'
    WHERE by_agreement AND end_reason = 'SelfLeave';

    UPDATE agent_cards SET start_is_corrected = true
    WHERE membership_id IS NOT NULL AND started_on IS NOT NULL AND id::text IN (
        SELECT data ->> 'cardId' FROM audit_log
        WHERE data ? 'cardId' AND data ? 'oldStartedOn' AND action = 'card.changed'
    );

    UPDATE staff_imports SET texts_agents = true WHERE stage = 'Running'
"""

# A card's first posting, and no other, begins by Join. One that was voided covers no time.
VOID = "until = since AND ended_by = 'Removal'"
POSTINGS = f"""
    UPDATE office_postings posting SET began_by = due
    FROM (
        SELECT id, CASE row_number() OVER (PARTITION BY card_id ORDER BY since, until)
            WHEN 1 THEN 'Join' ELSE 'Transfer' END AS due
        FROM office_postings WHERE ({VOID}) IS NOT TRUE
    ) numbered
    WHERE numbered.id = posting.id AND began_by <> due;

    UPDATE agent_cards card SET transferred_at = moved.at
    FROM (
        SELECT card_id, max(CASE WHEN ended_by IN ('Transfer', 'Removal') THEN until ELSE since END) AS at
        FROM office_postings
        WHERE ({VOID}) IS NOT TRUE AND (ended_by IN ('Transfer', 'Removal') OR began_by = 'Transfer')
        GROUP BY card_id
    ) moved
    WHERE moved.card_id = card.id;

    UPDATE office_postings SET began_by = 'Transfer'
    WHERE {VOID} AND card_id IN (SELECT id FROM agent_cards WHERE transferred_at IS NOT NULL)
"""

# Someone who was invited with a first day in the past already works there. Their card begins no
# earlier than the day after their last period.
FROM_INVITATIONS = """
    CREATE TEMP TABLE at_work ON COMMIT DROP AS
    SELECT sent.*, gen_random_uuid() AS card_id, agency.usual_items,
        coalesce(nullif(sent.card ->> 'full_name', ''), sent.full_name) AS name,
        first_day, first_day::timestamp AT TIME ZONE agency.time_zone AS first_moment
    FROM company_invitations sent JOIN companies agency ON agency.id = sent.company_id, LATERAL (
        SELECT greatest(
            (sent.card ->> 'started_on')::date,
            max((listed_until AT TIME ZONE agency.time_zone)::date) + 1
        ) AS first_day
        FROM agent_cards earlier
        WHERE earlier.company_id = sent.company_id AND NOT (is_mistake OR is_withdrawn) AND (
            earlier.phone = sent.phone
            OR agent_user_id = (SELECT id FROM users WHERE users.phone = sent.phone)
        )
    ) begun
    WHERE sent.status = 'Pending' AND sent.role = 'agent' AND sent.reinstates_id IS NULL
        AND sent.phone <> ''
        AND (sent.card ->> 'started_on')::date < (now() AT TIME ZONE agency.time_zone)::date
        AND first_day <= (now() AT TIME ZONE agency.time_zone)::date;

    INSERT INTO agent_cards (
        id, company_id, manager_id, full_name, seen_name, name_is_set, phone, personnel_number,
        position, note, office_id, latest_office_id, office, started_on, listed_from, end_reason,
        listed_reason, is_mistake, is_withdrawn
    )
    SELECT card_id, company_id, (
            SELECT user_id FROM role_assignments held JOIN users ON users.id = user_id
            WHERE held.company_id = at_work.company_id AND users.phone = at_work.phone
                AND held.role <> 'agent'
        ),
        name, name, name <> '', phone, coalesce(card ->> 'personnel_number', ''),
        coalesce(card ->> 'position', ''), coalesce(card ->> 'note', ''), office_id, office_id,
        coalesce((SELECT offices.name FROM offices WHERE offices.id = office_id), ''),
        first_day, first_moment, '', '', false, false
    FROM at_work;

    INSERT INTO office_postings (id, card_id, office_id, since, began_by, ended_by, version)
    SELECT gen_random_uuid(), card_id, office_id, first_moment, 'Join', '', 1
    FROM at_work WHERE office_id IS NOT NULL;

    INSERT INTO issued_items (id, card_id, position, name, status, is_reminded_of)
    SELECT gen_random_uuid(), card_id, place - 1, thing, 'Issued', false
    FROM at_work, unnest(usual_items) WITH ORDINALITY AS usual (thing, place);

    UPDATE company_invitations sent SET for_card_id = at_work.card_id
    FROM at_work WHERE at_work.id = sent.id
"""


def give_reasons(apps, schema_editor):
    apps.get_model("memberships", "Company").objects.update(exit_reasons=reasons.usual())


def note_other_names(apps, schema_editor):
    def words(name):
        return sorted(name.casefold().replace("ё", "е").split())

    cards = apps.get_model("memberships", "Card").objects
    named = cards.filter(name_is_set=True, listed_until=None, agent_user__isnull=False)
    differing = named.exclude(full_name=F("agent_user__full_name"))
    for id_, written, own in differing.values_list("id", "full_name", "agent_user__full_name"):
        if words(written) != words(own):
            cards.filter(id=id_).update(other_name=own)


def carry_postings_on(apps, schema_editor):
    """A reinstated agent's card gets the postings that they had. Oldest first, since one may have
    been reinstated twice."""
    postings = apps.get_model("memberships", "Posting").objects
    reinstated = apps.get_model("memberships", "Card").objects.filter(
        membership__invitation__reinstates__isnull=False
    )
    for card_id, joined_at, ended_id in reinstated.order_by("membership__joined_at").values_list(
        "id", "membership__joined_at", "membership__invitation__reinstates"
    ):
        first = postings.filter(card=card_id, began_by="Join").order_by("since").first()
        earlier = postings.filter(card__membership=ended_id)
        for old in earlier.exclude(until=F("since"), ended_by="Removal"):
            if old.ended_by == "Exit" and first and first.office_id == old.office_id:
                postings.filter(id=first.id).update(since=old.since)
                continue
            until, ended_by = old.until, old.ended_by
            if ended_by == "Exit":
                until, ended_by = joined_at, "Transfer" if first else "Removal"
            postings.create(
                card_id=card_id,
                office_id=old.office_id,
                since=old.since,
                until=until,
                began_by=old.began_by,
                ended_by=ended_by,
            )


class Migration(migrations.Migration):
    dependencies = [("memberships", "0038_cards_for_everyone")]

    operations = [
        migrations.RunSQL(TO_CARDS),
        migrations.RunPython(give_reasons),
        migrations.RunPython(note_other_names),
        migrations.RunPython(carry_postings_on),
        migrations.RunSQL(POSTINGS),
        migrations.RunSQL(FROM_INVITATIONS),
    ]
