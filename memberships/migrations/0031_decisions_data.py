import base64
import hashlib
import json

from cryptography.fernet import Fernet
from django.conf import settings
from django.core.management.base import CommandError
from django.db import migrations
from django.utils.crypto import salted_hmac

RANKS = "ARRAY['agent', 'office_head', 'agency_admin', 'agency_head']"

# Each loss of a place or a role, less those that a later gain of as much has lifted. The log tells
# of managers' roles: an entry's `held` is the role that the entry before it gave.
DECISIONS = f"""
    WITH steps AS (
        SELECT subject_id AS user_id, company_id, at, action, actor_id, data ->> 'membershipId' AS ended,
            CASE WHEN action = 'manager.appointed' THEN array_position({RANKS}, data ->> 'role') END AS given,
            lag(CASE WHEN action = 'manager.appointed' THEN array_position({RANKS}, data ->> 'role') END)
                OVER (PARTITION BY subject_id, company_id ORDER BY id) AS held
        FROM audit_log
        WHERE action IN (
            'manager.appointed', 'manager.removed', 'membership.left', 'membership.terminated',
            'membership.ended_by_agreement'
        )
    ), cancelled AS (
        SELECT (data ->> 'membershipId')::uuid AS membership_id, count(*)
        FROM audit_log WHERE action = 'termination.cancelled' GROUP BY 1
    ), overtaken AS (
        SELECT membership_id FROM scheduled_terminations LEFT JOIN cancelled USING (membership_id)
        GROUP BY membership_id, cancelled.count HAVING count(*) > coalesce(cancelled.count, 0)
    ), losses (user_id, company_id, at, rank, kind) AS (
        SELECT agent_user_id, company_id, left_at, 1, CASE
            WHEN leave_reason = 'ExcludedByAgency' THEN 'Terminated'
            WHEN id IN (SELECT membership_id FROM overtaken) THEN 'LeftFirst'
            ELSE 'Left'
        END
        FROM agent_memberships WHERE status = 'Left'
        UNION ALL
        SELECT user_id, company_id, ended_at, 1, 'LeftFirst' FROM pauses WHERE status = 'EndedByExit'
        UNION ALL
        SELECT user_id, company_id, closed_at, 1, 'Declined' FROM join_requests WHERE status = 'Declined'
        UNION ALL
        SELECT user_id, company_id, at, held, CASE
            WHEN action = 'membership.left' THEN 'Left'
            WHEN ended IS NOT NULL THEN 'Terminated'
            WHEN actor_id = user_id THEN 'Left'
            ELSE 'Removed'
        END
        FROM steps WHERE held > coalesce(given, 0)
    ), gains (user_id, company_id, at, rank) AS (
        SELECT agent_user_id, company_id, joined_at, 1 FROM agent_memberships
        UNION ALL
        SELECT user_id, company_id, at, given FROM steps WHERE given > coalesce(held, 0)
    )
    INSERT INTO decisions (user_id, company_id, made_at, kind, role, given_back)
    SELECT losses.user_id, losses.company_id, losses.at, kind, ({RANKS})[losses.rank],
        coalesce(({RANKS})[max(gains.rank)], '')
    FROM losses
    JOIN users ON users.id = losses.user_id AND erased_at IS NULL
    LEFT JOIN gains ON (gains.user_id, gains.company_id) = (losses.user_id, losses.company_id)
        AND gains.at >= losses.at
    GROUP BY losses.user_id, losses.company_id, losses.at, kind, losses.rank
    HAVING losses.rank > coalesce(max(gains.rank), 0)
"""

# The log names the offices of each appointment. Those that an office's head no longer has were taken.
TAKEN_OFFICES = """
    INSERT INTO decisions (user_id, company_id, made_at, kind, role, given_back, office_ids)
    SELECT held.user_id, held.company_id, min(later.at), 'Removed', held.role, held.role, ARRAY[offices.id]
    FROM role_assignments held
    JOIN offices ON offices.company_id = held.company_id AND offices.id <> ALL (held.office_ids)
    JOIN LATERAL (
        SELECT max(id) AS id FROM audit_log
        WHERE (subject_id, company_id, action) = (held.user_id, held.company_id, 'manager.appointed')
          AND data -> 'offices' @> to_jsonb(offices.name)
    ) given ON true
    JOIN audit_log later ON (later.subject_id, later.company_id) = (held.user_id, held.company_id)
        AND later.action = 'manager.appointed' AND later.id > given.id
    WHERE held.role = 'office_head'
    GROUP BY held.user_id, held.company_id, held.role, offices.id
"""

# The timers then record that they are over, and tell of it.
OUTDATED_INVITATIONS = f"""
    UPDATE company_invitations sent SET expires_at = least(expires_at, now())
    FROM users, (
        SELECT user_id, company_id, made_at, given_back FROM decisions WHERE kind <> 'Left'
        UNION ALL
        SELECT user_id, company_id, since, '' FROM pauses
        WHERE status = 'Paused' AND (until IS NULL OR until > now())
        UNION ALL
        SELECT agent_user_id, company_id, ending.created_at, ''
        FROM scheduled_terminations ending JOIN agent_memberships period ON period.id = membership_id
        WHERE ending.status = 'Pending'
    ) decided
    WHERE sent.status = 'Pending' AND sent.reinstates_id IS NULL AND sent.phone = users.phone
      AND (decided.user_id, decided.company_id) = (users.id, sent.company_id)
      AND decided.made_at > sent.created_at
      AND array_position({RANKS}, sent.role::text) > coalesce(array_position({RANKS}, given_back::text), 0)
"""

# The name that a manager set, or else the invitation's, or else the first that the card had.
# Nobody has seen the name of someone who enrolled by themselves.
SEEN_NAMES = """
    UPDATE agent_cards card SET seen_name = CASE WHEN name_is_set THEN card.full_name ELSE coalesce(
        (SELECT nullif(full_name, '') FROM company_invitations WHERE id = period.invitation_id),
        (
            SELECT data ->> 'oldFullName' FROM audit_log
            WHERE data ? 'cardId' AND data -> 'cardId' = to_jsonb(card.id::text)
              AND action = 'card.followed' AND data ->> 'oldFullName' <> ''
            ORDER BY id LIMIT 1
        ),
        card.full_name
    ) END
    FROM agent_memberships period
    WHERE period.id = card.membership_id AND card.full_name <> '' AND (
        name_is_set OR period.invitation_id IS NOT NULL
        OR period.created_by_user_id IS DISTINCT FROM period.agent_user_id
    )
"""

# A reinstatement carries on the name that was seen before it, unless a manager has set one.
CARRIED_NAMES = """
    WITH RECURSIVE reinstated AS (
        SELECT period.id, sent.reinstates_id FROM agent_memberships period
        JOIN company_invitations sent ON sent.id = period.invitation_id AND sent.reinstates_id IS NOT NULL
    ), carried (id, name) AS (
        SELECT membership_id, seen_name::text FROM agent_cards
        WHERE membership_id IN (SELECT reinstates_id FROM reinstated EXCEPT SELECT id FROM reinstated)
        UNION ALL
        SELECT reinstated.id, CASE WHEN name_is_set OR carried.name = '' THEN seen_name ELSE carried.name END
        FROM carried JOIN reinstated ON reinstates_id = carried.id
        JOIN agent_cards ON membership_id = reinstated.id
    )
    UPDATE agent_cards SET seen_name = name FROM carried WHERE membership_id = carried.id AND full_name <> ''
"""


def derived(purpose, key=None):
    return salted_hmac("sealing", purpose, key, algorithm="sha256")


def cipher():
    return Fernet(base64.urlsafe_b64encode(derived("key").digest()))


def seal_tokens(apps, schema_editor):
    links = [apps.get_model("memberships", name) for name in ("JoinLink", "Proof")]
    keys = [settings.SECRET_KEY, *settings.SECRET_KEY_FALLBACKS]
    known = ["", *(derived("fingerprint", key).hexdigest() for key in keys)]
    has_other_key = apps.get_model("outbox", "Life").objects.exclude(secret_key__in=known).exists()
    if has_other_key and any(model.objects.exists() for model in links):
        raise CommandError(
            "SECRET_KEY is not the one that this database's secrets are encrypted with. Run migrate "
            "with that one."
        )
    for model in links:
        for link in model.objects.iterator():
            link.digest = hashlib.sha256(link.token.encode()).hexdigest()
            link.sealed_token = cipher().encrypt(link.token.encode()).decode()
            link.save(update_fields=["digest", "sealed_token"])
    answers = apps.get_model("memberships", "IdempotentResponse").objects
    for answer in answers.filter(body__contains='"url"').iterator():
        body = json.loads(answer.body)
        if found := {name: body[name] for name in ("token", "url") if name in body}:
            answer.body = json.dumps(body | dict.fromkeys(found, ""), ensure_ascii=False)
            answer.sealed_links = cipher().encrypt(json.dumps(found).encode()).decode()
            answer.save(update_fields=["body", "sealed_links"])


def unseal_tokens(apps, schema_editor):
    for name in ("JoinLink", "Proof"):
        for link in apps.get_model("memberships", name).objects.iterator():
            link.token = cipher().decrypt(link.sealed_token).decode()
            link.save(update_fields=["token"])


class Migration(migrations.Migration):
    dependencies = [("memberships", "0030_decisions"), ("outbox", "0005_partition_ends")]

    operations = [
        migrations.RunSQL(
            [DECISIONS, TAKEN_OFFICES, OUTDATED_INVITATIONS, SEEN_NAMES, CARRIED_NAMES],
            "DELETE FROM decisions",
        ),
        migrations.RunPython(seal_tokens, unseal_tokens),
    ]
