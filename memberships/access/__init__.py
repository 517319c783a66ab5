"""Who is calling, and what they may do, read from identity's own tables at the moment of asking."""

from memberships.access.callers import PLATFORM_READER, Account, Actor, Caller, KeyKind
from memberships.access.locks import authorise, authorise_operator, lock_actor, lock_users
from memberships.access.rights import (
    MANAGE_MANAGERS,
    MANAGE_OFFICE,
    MANAGE_USERS,
    MEMBER,
    VIEW_OFFICE,
    VIEW_USERS,
    Holding,
    Rights,
    holding_of,
    lacks_second_factor,
    of_office,
    of_people,
    permission_over,
    permissions,
    permissions_of,
    require,
    require_operator,
    require_person,
    rights_of,
)
from memberships.access.working import (
    active_membership,
    choose_agency,
    company_ids,
    has_heads_rights,
    idle_roles,
    is_vouched_for,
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
