"""A copy of the database, such as staging, sends nothing out until its operator allows it."""

from django.utils.translation import gettext as _

from memberships.errors import Unavailable
from outbox import installation


def check_may_reach_out() -> None:
    if installation.is_muted():
        raise Unavailable(_("This is a copy of the service, and it sends nothing."))
