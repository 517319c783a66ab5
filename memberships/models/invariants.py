"""The triggers behind INV-AM2, AM4, AM5 and AM6. AM1 and AM3 are constraints of `Membership`.

A trigger that reads another table first locks the row that it reads. Without that, a join and
a concurrent change of type would each see the other's old state, and both would pass.
"""

from typing import Any

import pgtrigger

from memberships.schema import changed, forbid, refuse

_AGENCY_TYPES = "('Agency', 'Broker', 'Partner')"
_NOT_AN_AGENT = refuse("am4_agent_type_required", "an Active membership needs an Agent")
_NOT_AN_AGENCY = refuse("am5_company_is_agency", "memberships need an agency-type company")
_SUSPENDED = refuse("am5_company_is_active", "a suspended company admits nobody")
_WRONG_MIRROR = refuse("am6_mirror_consistency", "the selected agency has no Active membership")
_WRONG_ROLES = refuse("am6_role_scope", "the agent roles do not match the Active memberships")


def _am6(
    operation: Any, user_column: str, name: str = "am6_mirror_and_roles", **options: Any
) -> pgtrigger.Trigger:
    """Return a trigger that checks a user's selected agency and roles against their memberships.

    It runs at commit, since the three change in separate statements. It filters by `left_at`, which
    AM3 ties to `status`, and sorts outside the scans. With stale statistics the planner would
    otherwise walk a whole index by status or by company.
    """
    return pgtrigger.Trigger(
        name=name,
        when=pgtrigger.After,
        operation=operation,
        timing=pgtrigger.Deferred,
        declare=[("person", "record"), ("agencies", "uuid[]"), ("scopes", "uuid[]")],
        func=f"""
            FOR person IN
                SELECT id, type, company_id FROM users
                WHERE id IN (OLD.{user_column}, NEW.{user_column}) FOR NO KEY UPDATE
            LOOP
                SELECT coalesce(array_agg(company_id ORDER BY company_id), ARRAY[]::uuid[])
                INTO agencies FROM agent_memberships
                WHERE agent_user_id = person.id AND left_at IS NULL;
                SELECT coalesce(array_agg(company_id ORDER BY company_id), ARRAY[]::uuid[])
                INTO scopes FROM role_assignments
                WHERE user_id = person.id AND role = 'agent';
                IF person.type = 'Agent' AND person.company_id IS NOT NULL
                        AND person.company_id <> ALL(agencies) THEN
                    {_WRONG_MIRROR}
                END IF;
                IF person.type <> 'Agent' THEN
                    scopes := array_remove(scopes, NULL);
                ELSIF agencies = ARRAY[]::uuid[] THEN
                    agencies := ARRAY[NULL::uuid];
                END IF;
                IF scopes IS DISTINCT FROM agencies THEN
                    {_WRONG_ROLES}
                END IF;
            END LOOP;
            RETURN NULL;
        """,
        **options,
    )


def _type_is_held(name: str, condition: str, column: str, refusal: str) -> pgtrigger.Trigger:
    return pgtrigger.Trigger(
        name=name,
        when=pgtrigger.Before,
        operation=pgtrigger.Update,
        condition=pgtrigger.Condition(f"OLD.type <> NEW.type AND {condition}"),
        func=f"""
            IF EXISTS (
                SELECT FROM agent_memberships WHERE {column} = OLD.id AND status = 'Active'
            ) THEN
                {refusal}
            END IF;
            RETURN NEW;
        """,
    )


ON_MEMBERSHIP = [
    forbid(
        "am2_no_delete",
        pgtrigger.Delete | pgtrigger.Truncate,
        "am2_history_is_kept",
        "memberships are never deleted",
        level=pgtrigger.Statement,
    ),
    forbid(
        "am2_no_rewrite",
        pgtrigger.Update,
        "am2_history_is_kept",
        "a membership can end, and nothing else about it can change",
        condition=changed(
            "id",
            "agent_user_id",
            "company_id",
            "joined_at",
            "invitation_id",
            "created_at",
            "created_by_user_id",
            also="OLD.status = 'Left'",
        ),
    ),
    pgtrigger.Trigger(
        name="am4_am5_opening",
        when=pgtrigger.Before,
        operation=pgtrigger.Insert,
        declare=[("user_type", "text"), ("company", "record")],
        func=f"""
            SELECT type INTO user_type FROM users
            WHERE id = NEW.agent_user_id FOR NO KEY UPDATE;
            IF NEW.status = 'Active' AND user_type IS DISTINCT FROM 'Agent' THEN
                {_NOT_AN_AGENT}
            END IF;
            SELECT type, status INTO company FROM companies WHERE id = NEW.company_id FOR SHARE;
            IF NOT FOUND OR company.type NOT IN {_AGENCY_TYPES} THEN
                {_NOT_AN_AGENCY}
            ELSIF company.status <> 'Active' THEN
                {_SUSPENDED}
            END IF;
            RETURN NEW;
        """,
    ),
    _am6(pgtrigger.Update, "agent_user_id"),
    _am6(
        pgtrigger.Insert,
        "agent_user_id",
        name="am6_opening",
        # Inserting an ended membership affects neither the selected agency nor the roles.
        condition=pgtrigger.Condition("NEW.left_at IS NULL"),
    ),
]

ON_USER = [
    _type_is_held("am4_stays_agent", "NEW.type <> 'Agent'", "agent_user_id", _NOT_AN_AGENT),
    _am6(pgtrigger.Insert | pgtrigger.UpdateOf("type", "company_id"), "id"),
]

ON_COMPANY = [
    _type_is_held(
        "am5_stays_agency", f"NEW.type NOT IN {_AGENCY_TYPES}", "company_id", _NOT_AN_AGENCY
    )
]

ON_ROLE = [_am6(pgtrigger.Insert | pgtrigger.Update | pgtrigger.Delete, "user_id")]
