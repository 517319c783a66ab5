"""Who is calling, and what they may do, read from identity's own tables at the moment of asking."""

from memberships.access.bulk import Check, check_all
from memberships.access.callers import PLATFORM_READER, Account, Actor, Caller, KeyKind
from memberships.access.locks import authorise, authorise_operator, lock_actor, lock_users
from memberships.access.rights import (
    MANAGE_MANAGERS,
    MANAGE_OFFICE,
    MANAGE_USERS,
    MEMBER,
    PERMISSION_PATTERN,
    VIEW_OFFICE,
    VIEW_USERS,
    Holding,
    Rights,
    check_declared,
    holding_of,
    holdings_of,
    is_known,
    lacks_second_factor,
    of_office,
    of_people,
    permission_over,
    permissions,
    permissions_of,
    require,
    require_operator,
    require_person,
    require_person_or_source,
    require_source,
    rights_of,
)
from memberships.access.routes import UUID_PATTERN, Question, check_routes, question_for
from memberships.access.working import (
    active_membership,
    choose_agency,
    company_ids,
    has_heads_rights,
    idle_people,
    idle_roles,
    is_confirmed,
    is_revoked_key,
    is_withheld,
    lasting,
    live_roles,
    managed_companies,
    membership_ids,
    require_confirmed,
    require_open,
    seats,
    withheld_roles,
    working_agency,
    working_keys,
)
