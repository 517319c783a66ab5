"""What other contexts ask about many people or agencies at once."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from uuid import UUID

from django.db.models import Case, TextField, Value, When

from memberships import access
from memberships.lib import names
from memberships.models import (
    Company,
    User,
)
from memberships.vocabulary import (
    Role,
    UserStatus,
)


@dataclass(frozen=True)
class Contact:
    name: str
    phone: str
    email: str
    """The e-mail address, or "" until it has been confirmed."""
    language: str
    is_active: bool


def erased_among(user_ids: Iterable[UUID]) -> list[UUID]:
    erased = User.objects.filter(id__in=user_ids).exclude(erased_at=None)
    return list(erased.values_list("id", flat=True))


def is_erased(user_id: UUID) -> bool:
    return bool(erased_among([user_id]))


def other_owner(phone: str, name: str) -> User | None:
    """Return the account that has this phone number, unless its name is the same as `name`."""
    owner = User.objects.filter(phone=phone).first() if phone else None
    return None if owner and name and names.key(owner.full_name) == names.key(name) else owner


def contacts(user_ids: Collection[UUID]) -> dict[UUID, Contact]:
    """Return each user's contact details, by id. Unknown and erased users are left out."""
    users = User.objects.filter(id__in=user_ids, erased_at=None)
    confirmed = Case(
        When(email_confirmed=True, then="email"), default=Value(""), output_field=TextField()
    )
    rows = users.values_list("id", "full_name", "phone", confirmed, "language", "status")
    return {
        user_id: Contact(name or phone, phone, email, language, status == UserStatus.ACTIVE)
        for user_id, name, phone, email, language, status in rows
    }


@dataclass(frozen=True)
class Agency:
    name: str
    time_zone: str


def agencies(company_ids: Iterable[UUID]) -> dict[UUID, Agency]:
    rows = Company.objects.filter(id__in=set(company_ids)).values_list("id", "name", "time_zone")
    return {company_id: Agency(name, zone) for company_id, name, zone in rows}


def manager_ids(
    company_ids: Iterable[UUID], roles: Collection[str] = (Role.HEAD,)
) -> dict[UUID, list[UUID]]:
    """Return, by agency, the ids of those who hold one of `roles` and may work now.

    The longest-serving come first.
    """
    found: dict[UUID, list[UUID]] = {company_id: [] for company_id in company_ids}
    held = access.live_roles().filter(company__in=list(found), role__in=roles)
    for company_id, user_id in held.order_by("id").values_list("company", "user"):
        found[company_id].append(user_id)
    return found


def operator_ids() -> list[UUID]:
    working = User.objects.filter(is_superuser=True, is_key=False, status=UserStatus.ACTIVE)
    return list(working.values_list("id", flat=True))
