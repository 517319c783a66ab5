from uuid import UUID

from django.core.management.base import CommandError

from memberships.lib import phones
from memberships.models import User


def named_user(phone_or_id: str) -> User:
    people = User.objects.filter(is_key=False, erased_at=None)
    try:
        user = people.filter(id=UUID(phone_or_id)).first()
    except ValueError:
        user = people.filter(phone=phones.normalise_or_none(phone_or_id)).first()
    if user is None:
        raise CommandError(f"No account has the phone or id {phone_or_id}.")
    return user
