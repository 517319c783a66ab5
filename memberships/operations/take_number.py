"""Moving a phone number to its owner's account from an empty one.

Someone who signs in with a new SIM card gets a second, empty account, which holds the new number.
"""

from uuid import UUID

from django.utils.translation import gettext as _

from memberships import access
from memberships.access import Actor
from memberships.errors import ValidationFailed
from memberships.models import FormerManager, User
from memberships.operations import accounts, erase
from memberships.operations.shared.atomic import operation
from memberships.operations.shared.standing import Standing
from memberships.ports import personal_data


@operation()
def take_number(*, actor: Actor, user_id: UUID, phone: str) -> User:
    """Give a user this phone number, and erase the account that has it, as a platform operator.

    That account must have no history. The number stays with the same person, so the invitations to
    it stay open.
    """
    access.require_person(actor)
    holder = User.objects.filter(phone=phone).exclude(id=user_id).values_list("id", flat=True)
    users = access.authorise_operator(actor, user_id, *holder)
    for other in (user for user in users.values() if user.phone == phone and user.id != user_id):
        if has_history(other):
            message = _("The account that has this number has a history, so it keeps the number.")
            raise ValidationFailed.on("phone", message)
        person = Standing.of(other)
        other.phone = ""
        erase.erase(person, actor_id=actor.id, at=person.now)
    return accounts.change_phone(actor=actor, user_id=user_id, phone=phone)


def has_history(user: User) -> bool:
    """Return whether the user is an operator, was ever in an agency, or had work or money."""
    return (
        user.is_superuser
        or user.memberships.exists()
        or user.roles.exclude(company=None).exists()
        or FormerManager.objects.filter(user=user).exists()
        or any(personal_data.send(personal_data.history_asked, user_id=user.id))
    )
