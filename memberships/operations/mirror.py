"""The steps by which a platform with its own sign-in copies its data into PIN.

They keep users, companies and memberships in step with the platform's. Each is idempotent: whatever
is already as requested is left alone, and gets no event.
"""

from datetime import datetime
from typing import Any, TypedDict, Unpack
from uuid import UUID

from django.db.models import QuerySet
from django.utils.translation import gettext as _

from memberships import access, audit
from memberships.access import Actor
from memberships.errors import UserErased, ValidationFailed
from memberships.events import account_known, company_changed, company_known, record
from memberships.models import CardFields, Company, Membership, OidcLink, User
from memberships.operations import accounts, cards, companies, join, matching
from memberships.operations.shared import card_values, erased_identities, oidc_links
from memberships.operations.shared.admission import Ground
from memberships.operations.shared.atomic import operation
from memberships.operations.shared.locks import lock_company
from memberships.operations.shared.office_list import OfficeList
from memberships.operations.shared.standing import Standing
from memberships.operations.shared.transitions import find_active, open_membership
from memberships.vocabulary import Credential
from outbox import db


class Profile(TypedDict, total=False):
    """The fields of a user that the platform can set. A field that is left out stays as it is."""

    full_name: str
    phone: str
    email: str
    external_id: str | None
    subject: str | None
    """The issuer's `sub`."""


_ONLY_FROM_THE_SOURCE = ("email", "external_id", "subject")


@operation()
def add_user(*, actor: Actor, **details: Any) -> tuple[User, bool]:
    """Create a user, and return them and whether they are new.

    `details` are the arguments of `create_user` and the fields of `Profile`. If a user already has
    this external id and the same details, that user is returned.
    """
    own: Any = {name: details.pop(name) for name in _ONLY_FROM_THE_SOURCE if name in details}
    if own:
        access.require_source(actor)
    if external_id := own.get("external_id"):
        db.lock(f"external user.{external_id}")
        same = _alike(User.objects.all(), details | own)
        if "password" not in details and (user := same.first()):
            return user, False
        _check_free(User.objects.all(), external_id)
    user = accounts.create_user(actor=actor, external_id=own.pop("external_id", None), **details)
    if subject := own.pop("subject", None):
        oidc_links.set_link(user_id=user.id, subject=subject, actor_id=actor.id)
    for name, value in own.items():
        setattr(user, name, value)
    user.save()
    return user, True


@operation()
def change_user(*, actor: Actor, user_id: UUID, **profile: Unpack[Profile]) -> User:
    """Update a user's profile. An e-mail address counts as confirmed: the source vouches for it."""
    access.require_source(actor)
    user = accounts.lock_as_operator(actor, user_id)
    if "subject" in profile:  # First, so that a change of phone does not end the link.
        _link(actor, user, profile.pop("subject"))
    user = accounts.change_phone(
        actor=actor, user_id=user_id, phone=profile.pop("phone", user.phone)
    )
    values: dict[str, Any] = {
        **profile,
        **({"email_confirmed": True} if "email" in profile else {}),
    }
    if changed := [name for name, value in values.items() if getattr(user, name) != value]:
        _check_free(User.objects.exclude(id=user_id), profile.get("external_id"))
        for name in changed:
            setattr(user, name, values[name])
        audit.write(
            audit.entry(
                audit.Action.PROFILE_MIRRORED,
                at=db.now(),
                actor_id=actor.id,
                subject_id=user_id,
                fields=changed,
            )
        )
        accounts.save_profile(user)
        if "external_id" in changed:
            record(account_known(Credential.ACCOUNT, user), at=db.now())
    return user


@operation()
def put_user(
    *, actor: Actor, external_id: str, user_type: str, **profile: Any
) -> tuple[User, bool]:
    """Update the user with this external id, or create one.

    Return the user, and whether they are new.
    """
    access.require_source(actor)
    db.lock(f"external user.{external_id}")
    found = User.objects.filter(external_id=external_id).values_list("id", flat=True)
    for user in access.authorise_operator(actor, *found).values():
        if user.external_id == external_id:  # An erasure may have cleared it before the lock.
            return change_user(actor=actor, user_id=user.id, **profile), False
    _check_free(User.objects.all(), external_id)
    if "phone" not in profile:
        raise ValidationFailed.on("phone", _("A new user needs a phone."))
    return add_user(actor=actor, external_id=external_id, user_type=user_type, **profile)


@operation()
def add_company(
    *, actor: Actor, external_id: str | None = None, **details: Any
) -> tuple[Company, bool]:
    """Create a company, and return it and whether it is new.

    `details` are the arguments of `create_company`. If a company already has this external id and
    the same details, that company is returned.
    """
    if external_id:
        access.require_source(actor)
        db.lock(f"external company.{external_id}")
        if company := _alike(Company.objects.all(), details | {"external_id": external_id}).first():
            return company, False
        _check_unused(Company.objects.all(), external_id)
    return companies.create_company(actor=actor, external_id=external_id, **details), True


@operation()
def change_company(*, actor: Actor, company_id: UUID, **settings: Any) -> Company:
    """Change a company's `external_id`, or any of the settings that `change_settings` takes."""
    if "external_id" in settings:
        access.require_source(actor)
        access.authorise_operator(actor)
        company, external_id = lock_company(company_id), settings.pop("external_id")
        if company.external_id != external_id:
            _check_unused(Company.objects.all(), external_id)
            company.external_id = external_id
            changed = company_changed(company)
            company.save(update_fields=["external_id", "version"])
            at = db.now()
            entry = audit.entry(
                audit.Action.COMPANY_ID_SET, at=at, actor_id=actor.id, company_id=company_id
            )
            record(entry, changed, company_known(company), at=at)
    return companies.change_settings(actor=actor, company_id=company_id, **settings)


@operation()
def put_agent(
    *,
    actor: Actor,
    company_id: UUID,
    agent_user_id: UUID,
    card: CardFields | None = None,
    rejoin: bool = False,
    since: datetime | None = None,
    card_id: UUID | None = None,
) -> tuple[Membership, bool]:
    """Make a user an agent of the agency. Return the Active membership, and whether it is new.

    If they already work there, only their card is updated. After an exit or a decision against them
    it needs `rejoin`, so that a source that has not heard of that cannot undo it.

    `since` backdates a new membership. `card_id` is an open card of theirs with no account, which
    the membership takes.
    """
    access.require_source(actor)
    if card_id:
        cards.lock_card(actor, company_id, card_id, agent_user_id)
    user, card = accounts.lock_as_operator(actor, agent_user_id), card or {}
    person, company, at = Standing.of(user), lock_company(company_id, shared=True), db.now()
    if company_id in person.agencies:
        own_id = find_active(user.id, company_id).card.id
        if card_id and card_id != own_id:
            own_id = matching.match_card(
                actor=actor, company_id=company_id, card_id=card_id, agent_user_id=user.id
            ).id
        cards.change_card(actor=actor, company_id=company_id, card_id=own_id, **card)
        return find_active(user.id, company_id), False
    if not user.is_active:
        raise ValidationFailed.on("agentUserId", _("This account is blocked."))
    card_values.check_dates(card, company)
    offices = OfficeList(company_id, actor_id=actor.id)
    office = offices.named(card.get("office", ""), at)
    facts = join.make_agent(user, at, by_id=actor.id)
    membership, joined = open_membership(
        person,
        company,
        Ground.of_put(at, rejoin=rejoin),
        by_id=actor.id,
        at=at,
        card=card,
        office=office,
        since=since,
        takes=matching.lock_to_take(actor, company_id, card_id, user.id) if card_id else None,
    )
    if membership.card.taken_at:
        joined += cards.save_fields(membership.card, card, company, offices, actor.id, at)
    record(*facts, *joined, *person.save(at), at=at)
    return membership, True


def _link(actor: Actor, user: User, subject: str | None) -> None:
    if subject and oidc_links.linked(subject) == user:
        OidcLink.objects.filter(user=user).update(is_by_phone=False)
    elif subject or OidcLink.objects.filter(user=user).exists():
        oidc_links.set_link(user_id=user.id, subject=subject, actor_id=actor.id)
        accounts.alert_of_change(user, is_about_phone=False)


_COLUMNS = {
    "user_id": "id",
    "company_id": "id",
    "company_type": "type",
    "subject": "link__subject",
}


def _alike(rows: QuerySet[Any], details: dict[str, Any]) -> QuerySet[Any]:
    """Return the rows that match `details`.

    A company's head and a user's type are not compared, since other steps change them.
    """
    compared = details.keys() - {"head_user_id", "user_type", "password"}
    return rows.filter(**{_COLUMNS.get(name, name): details[name] for name in compared})


def _check_unused(rows: QuerySet[Any], external_id: str | None) -> None:
    if external_id and (other := rows.filter(external_id=external_id).first()):
        raise ValidationFailed.on("externalId", _("It already belongs to %s.") % other.id)


def _check_free(users: QuerySet[User], external_id: str | None) -> None:
    """Refuse an external id that one of these users has, or that an erased user had.

    The checks are in this order so that an erasure that commits between them is seen by one.
    """
    _check_unused(users, external_id)
    if erased_identities.among_external_ids([external_id]):
        raise UserErased
