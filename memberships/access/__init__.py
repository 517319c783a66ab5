"""Who may do what in an agency, read from the database at the moment of asking."""

from memberships.access.locks import lock_actor, lock_users
from memberships.access.rights import (
    MANAGE_MANAGERS,
    MANAGE_USERS,
    MEMBER,
    VIEW_USERS,
    Actor,
    lacks_second_factor,
    permissions,
    permissions_of,
    require,
    require_operator,
    require_person,
    requiring_second_factor,
)
from memberships.access.working import (
    active_membership,
    choose_agency,
    company_ids,
    is_withheld,
    lasting,
    live_roles,
    managed_companies,
    membership_ids,
    pending_terminations,
    seats,
    withheld,
    withheld_roles,
    working_agency,
    working_keys,
)
