"""Finding and creating an agency's offices. The agency must be locked, in either mode."""

from collections.abc import Collection, Iterable
from datetime import datetime
from functools import cached_property
from typing import Any
from uuid import UUID

from django.utils.translation import gettext as _

from memberships import access, audit
from memberships.errors import ValidationFailed
from memberships.lib import names
from memberships.models import Office
from memberships.vocabulary import Role


class OfficeList:
    """The offices of one agency that a caller may use. Without `rights`, that is all of them."""

    def __init__(
        self,
        company_id: UUID,
        rights: access.Rights | None = None,
        actor_id: UUID | None = None,
        *,
        staffed: Iterable[str] | None = None,
    ) -> None:
        """Take as `staffed` the names of the offices where an imported file has someone at work.

        Any other office that the import creates for a past period is created closed.
        """
        self._company_id, self._rights, self._actor_id = company_id, rights, actor_id
        self._staffed = None if staffed is None else set(map(_loose_key, staffed))

    @cached_property
    def _offices(self) -> list[Office]:
        offices = Office.objects.filter(company=self._company_id).order_by("is_closed", "key")
        return [each for each in offices if self._rights is None or self._rights.covers(each.id)]

    @cached_property
    def _by_key(self) -> dict[str, Office]:
        """Return the offices by every name that finds them.

        An exact current name wins over a look-alike, which wins over a former name.
        """
        last_first = self._offices[::-1]
        return (
            {_loose_key(name): each for each in last_first for name in each.former_names}
            | {_loose_key(each.name): each for each in last_first}
            | {each.key: each for each in last_first}
        )

    def find(self, name: str) -> Office | None:
        return self._by_key.get(Office.key_of(name)) or self._by_key.get(_loose_key(name))

    def with_own_name(self, fields: Any) -> Any:
        """Return a card's fields with the office's name replaced by its current one."""
        office = self.find(fields.get("office", ""))
        return fields | {"office": office.name} if office else fields

    def new_among(self, given: Iterable[str]) -> list[str]:
        """Return the names that match no office, and so would create one, without repeats."""
        new: dict[str, str] = {}
        for name in dict.fromkeys(given):
            if (key := _loose_key(name)) and not self.find(name):
                new.setdefault(key, name)
        return sorted(new.values())

    def named(self, name: str, at: datetime, *, may_be_closed: bool = False) -> Office | None:
        """Return the office with this name, creating it if there is none, or None for a blank name.

        The head of an office is refused both a new name and a blank one.
        """
        if office := self.find(name):
            return office if may_be_closed else check_open(office, "office")
        self.check_not_limited("office")
        if not (key := _loose_key(name)):
            return None
        is_closed = may_be_closed and self._staffed is not None and key not in self._staffed
        office, is_new = Office.objects.get_or_create(
            {"name": name, "is_closed": is_closed},
            company_id=self._company_id,
            key=Office.key_of(name),
        )
        if is_new:
            audit.write(entry(audit.Action.OFFICE_ADDED, office, self._actor_id, at))
        self._offices.append(office)
        return self._by_key.setdefault(key, office)

    def check_not_limited(self, field: str) -> None:
        """Refuse the head of an office, who may neither create one nor leave someone in none."""
        if self._rights and self._rights.office_ids is not None:
            raise ValidationFailed.on(field, _("Choose one of your offices."))

    def for_newcomer(self, name: str, at: datetime) -> Office | None:
        """Return the office for a new person, as `named` does.

        A caller who heads just one office may leave `name` blank, and gets that office.
        """
        if not name and (not self._rights or self._rights.office_ids is None):
            return None
        only = self._offices[0].name if len(self._offices) == 1 else ""
        return self.named(name or only, at)

    def with_ids(self, ids: Collection[UUID], field: str) -> list[Office]:
        found = [office for office in self._offices if office.id in ids]
        if len(found) < len(set(ids)):
            raise ValidationFailed.on(field, _("There is no such office."))
        return [check_open(office, field) for office in found]


def _loose_key(name: str) -> str:
    return names.in_one_alphabet(Office.key_of(name)).strip('«»"“”')


def are_one_name(one: str, other: str) -> bool:
    return _loose_key(one) == _loose_key(other)


def check_open(office: Office, field: str) -> Office:
    if office.is_closed:
        raise ValidationFailed.on(field, _("The office “%s” is closed.") % office)
    return office


def entry(
    action: audit.Action, office: Office, actor_id: UUID | None, at: datetime, **data: str
) -> audit.Entry:
    return audit.entry(
        action,
        at=at,
        actor_id=actor_id,
        subject_id=None,
        company_id=office.company_id,
        name=office.name,
        **data,
    )


def offices_for_role(company_id: UUID, role: str, office_ids: Collection[UUID]) -> list[Office]:
    if role == Role.OFFICE_HEAD and not office_ids:
        raise ValidationFailed.on(
            "officeIds", _("The head of an office needs at least one office.")
        )
    if role != Role.OFFICE_HEAD and office_ids:
        raise ValidationFailed.on("officeIds", _("Only the head of an office is given offices."))
    return OfficeList(company_id).with_ids(office_ids, "officeIds") if office_ids else []
