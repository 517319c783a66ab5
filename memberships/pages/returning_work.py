"""What a reinstatement gives back, in the same words on both sites."""

from django.db.models import Count
from django.utils.translation import gettext as _

from memberships.errors import Unavailable
from memberships.models import Membership
from memberships.operations.reinstate import would_return


def beforehand(ended: Membership) -> str:
    if not (handed := ended.handed_work.count()):
        return _("No work was handed over at the termination, so none comes back.")
    try:
        returning = sum(map(len, would_return(ended).values()))
    except Unavailable:
        return _("The work that was handed over comes back if it is live and with its successor.")
    return _tell(_("Work that would come back now: %(count)d of %(all)d."), returning, handed)


def afterwards(ended: Membership) -> str:
    """Return a message about how much work came back, or "" if none had been handed over."""
    found = ended.handed_work.aggregate(handed=Count("id"), back=Count("given_back_at"))
    text = _("Work that came back with the reinstatement: %(count)d of %(all)d.")
    return _tell(text, found["back"], found["handed"]) if found["handed"] else ""


def _tell(text: str, count: int, handed: int) -> str:
    rest = [_("The rest was closed, or has passed to someone else.")] if count < handed else []
    return " ".join([text % {"count": count, "all": handed}, *rest])
