"""Creating accounts, and the changes that their owners and platform operators make to them."""

from collections.abc import Iterator
from datetime import datetime, timedelta
from typing import Any
from uuid import UUID, uuid4

import axes.utils
from django.conf import settings
from django.contrib.auth.hashers import make_password
from django.contrib.sessions.models import Session
from django.db.models.functions import Now
from django.utils.translation import gettext as _

from memberships import access, audit, jobs, limits
from memberships.access import Actor
from memberships.audit import Action
from memberships.contracts import CredentialChanged, NoticeRaised
from memberships.errors import NotFound, PermissionDenied, ValidationFailed
from memberships.events import Fact, account_known, record, user_snapshot
from memberships.models import (
    Card,
    ChangeAlert,
    ConfirmationCode,
    Invitation,
    OidcLink,
    SecondFactor,
    SignInCode,
    User,
)
from memberships.operations.cards import follow_profile
from memberships.operations.invite import close_lapsed_from, revoke_all
from memberships.operations.shared import lost_accounts
from memberships.operations.shared.admission import close_outdated_invitations, inherit_decisions
from memberships.operations.shared.atomic import operation
from memberships.operations.shared.erased_identities import end_links
from memberships.operations.shared.last_head import keep_a_head
from memberships.operations.shared.request_ends import close_requests
from memberships.operations.shared.standing import Standing
from memberships.queries import managers_over, own_data
from memberships.vocabulary import Credential, JobKind, Role, UserStatus, UserType
from outbox import db

EMAIL_LINK_WAIT = timedelta(days=1)
"""For how long the timers try to send the link that confirms an address."""
ALERT_WAIT = timedelta(days=3)


@operation()
def create_user(
    *,
    actor: Actor | None,
    phone: str,
    user_type: str,
    full_name: str = "",
    password: str | None = None,
    language: str | None = None,
    is_superuser: bool = False,
    user_id: UUID | None = None,
    external_id: str | None = None,
) -> User:
    """Create an account.

    `actor` is a platform operator. It is None for a command run on the server, and for someone who
    has just proved that the phone number is theirs.
    """
    access.authorise_operator(actor)
    if actor and password is not None:
        access.require_person(actor)
    if actor and external_id:
        access.require_source(actor)
    if user_id and User.objects.filter(id=user_id).exists():
        raise ValidationFailed.on("id", _("This id is already in use."))
    _check_unused(phone)
    user = User(
        id=user_id or uuid4(),
        external_id=external_id,
        phone=phone,
        full_name=full_name,
        type=user_type,
        password=make_password(password),
        language=language or settings.PIN_DEFAULT_LANGUAGE,
        has_chosen_language=bool(language),
        is_superuser=is_superuser,
        status=UserStatus.ACTIVE,
    )
    [person] = Standing.of_new([user], keep_ids=bool(user_id))
    user.save(force_insert=True)
    at = db.now()
    entry = audit.entry(
        Action.USER_CREATED, at=at, actor_id=actor.id if actor else None, subject_id=user.id
    )
    record(entry, *person.save(at), *inherit_decisions(user), at=at)
    return user


def create_operator(*, phone: str, password: str | None, full_name: str = "") -> User:
    return create_user(
        actor=None,
        phone=phone,
        user_type=UserType.EMPLOYEE,
        full_name=full_name,
        password=password,
        is_superuser=True,
    )


@operation()
def find_or_create_user(*, phone: str, **details: Any) -> User:
    """Return the account with this phone, unchanged, or create one with `create_user`."""
    db.lock(f"account.{phone}")
    return User.objects.filter(phone=phone).first() or create_user(phone=phone, **details)


@operation()
def change_profile(
    *,
    actor: Actor,
    full_name: str | None = None,
    email: str | None = None,
    language: str | None = None,
) -> User:
    """Change the actor's own `full_name`, `email` or `language`.

    A new e-mail address is sent a confirmation link. Giving the same unconfirmed address again
    sends another.
    """
    given = {"full_name": full_name, "email": email, "language": language}
    values = {name: value for name, value in given.items() if value is not None}
    user = access.lock_actor(actor)[actor.id]
    if "language" in values and not user.has_chosen_language:
        user.has_chosen_language = True
        user.save(update_fields=["has_chosen_language"])
    if changed := [name for name, value in values.items() if getattr(user, name) != value]:
        limits.count(limits.CHANGES_PER_USER, user.id)
        for name in changed:
            setattr(user, name, values[name])
        if "email" in changed:
            user.email_confirmed = not user.email
        _audit(Action.PROFILE_CHANGED, actor, user, fields=changed)
        save_profile(user)
    if values.get("email") and not user.email_confirmed:
        jobs.queue(JobKind.EMAIL_LINK, user.id, lifetime=EMAIL_LINK_WAIT)
    return user


def sign_everyone_out() -> None:
    """End every user's sessions, tokens, codes and password links. Call it in a transaction."""
    User.objects.filter(is_key=False, erased_at=None).update(signed_out_at=db.now())
    for proofs in (Session, SignInCode, ConfirmationCode):
        proofs._default_manager.all().delete()


@operation()
def sign_out_everywhere(*, actor: Actor) -> User:
    """End all the actor's sessions, tokens and password links for good."""
    user = access.lock_actor(actor)[actor.id]
    user.signed_out_at = db.now()
    user.save()
    _audit(Action.SIGNED_OUT, actor, user)
    return user


@operation()
def change_phone(*, actor: Actor | None, user_id: UUID, phone: str) -> User:
    """Change a user's phone number, as a platform operator or a source key.

    The old number gets an SMS about it, and the user is signed out everywhere. An OIDC link that
    was matched by phone is removed.
    """
    if actor:
        access.require_source(actor)
    user = lock_as_operator(actor, user_id)
    if user.phone != phone:
        alert_of_change(user, is_about_phone=True)
        if end_links(OidcLink.objects.filter(user=user, is_by_phone=True), at := db.now()):
            _audit(Action.UNLINKED, actor, user)
            record(CredentialChanged.of(Credential.ISSUER_LINK, user.id), at=at)
    advice = _("If that account has no history, the number can be taken from it.")
    return _set_phone(actor, user, phone, advice)


@operation()
def change_own_phone(*, actor: Actor, phone: str) -> User:
    """Change the actor's own phone number, and sign them out everywhere.

    The calling code must already have verified both numbers, and must renew the current session.
    """
    advice = _("If that account is yours too, ask the platform's support to move the number.")
    return _set_phone(actor, access.lock_actor(actor)[actor.id], phone, advice)


def _set_phone(actor: Actor | None, user: User, phone: str, advice_if_used: str) -> User:
    if user.phone != phone:
        _check_unused(phone, advice_if_used)
        give_up_number(user, at := db.now())
        _audit(Action.PHONE_CHANGED, actor, user, oldPhone=user.phone, phone=phone)
        user.phone, user.signed_out_at = phone, db.now()
        lost_accounts.follow_new_number(user)
        save_profile(user)
        closed = [*inherit_decisions(user), *close_outdated_invitations(user, at)]
        record(account_known(Credential.PHONE, user), *closed, at=at)
    return user


def alert_of_change(user: User, *, is_about_phone: bool) -> None:
    """Queue an SMS to a locked user's current number, about a change of phone or OIDC link.

    It is sent by a job, since an event could not carry the number.
    """
    if not user.phone:  # A recovery has taken it away.
        return
    alert = ChangeAlert.objects.create(
        user=user, phone=user.phone, is_about_phone=is_about_phone, expires_at=Now() + ALERT_WAIT
    )
    jobs.queue(JobKind.CHANGE_ALERT, alert.id, lifetime=ALERT_WAIT)


def give_up_number(user: User, at: datetime) -> None:
    """Detach a locked user from their phone number, before it is changed or erased.

    The pending invitations to it are revoked. Cards and invitations under that number are marked as
    this user's, so that they do not pass to its next holder.
    """
    if not user.phone:
        return
    to_it = Invitation.objects.filter(phone=user.phone, reinstates=None, former_holder=None)
    record(*revoke_all(to_it, None, at), at=at)
    theirs = own_data.invitations(user, own_data.numbers(user))
    to_it.filter(id__in=theirs.values("id")).update(former_holder=user)
    unbound = Card.objects.filter(agent_user=None, manager=None, former_holder=None)
    unbound.filter(phone=user.phone).update(former_holder=user)


@operation()
def block_user(*, actor: Actor, user_id: UUID) -> User:
    """Block an account and end its sign-ins for good, as a platform operator.

    Its memberships stay until an agency ends them. An agency's last head cannot be blocked.
    """
    person = Standing.of(lock_as_operator(actor, user_id))
    if user_id == actor.id:
        raise ValidationFailed.on("userId", _("You cannot block your own account."))
    keep_a_head(person, *person.companies)
    return _set_status(actor, person, UserStatus.BLOCKED, Action.BLOCKED)


@operation()
def unblock_user(*, actor: Actor, user_id: UUID) -> User:
    person = Standing.of(lock_as_operator(actor, user_id))
    return _set_status(actor, person, UserStatus.ACTIVE, Action.UNBLOCKED)


def forget_wrong_passwords(user: User) -> None:
    if user.phone:  # Given no username, django-axes would reset everyone's attempts.
        axes.utils.reset(username=user.phone)


@operation()
def lift_lockout(*, actor: Actor, user_id: UUID) -> User:
    user = lock_as_operator(actor, user_id)
    forget_wrong_passwords(user)
    SecondFactor.objects.filter(user=user).update(failures=0)
    _audit(Action.LOCKOUT_LIFTED, actor, user)
    return user


def _set_status(actor: Actor, person: Standing, status: UserStatus, action: Action) -> User:
    if person.user.status != status:
        person.user.status = status
        at = db.now()
        if status == UserStatus.BLOCKED:
            person.user.signed_out_at = at
        _audit(action, actor, person.user)
        facts = close_lapsed_from(person.user.id, at) + person.save(at)
        if status == UserStatus.BLOCKED:
            facts += [*close_requests(person.user.join_requests.all(), at), *_tell_heads(person)]
        record(*facts, at=at)
    return person.user


def _tell_heads(blocked: Standing) -> Iterator[Fact]:
    """Yield a notice of the block for the heads of each agency where the person has a role.

    The person's live work stays theirs, unattended, until a manager reassigns it.
    """
    user_id = blocked.user.id
    for company_id in sorted(blocked.companies):
        heads = managers_over(company_id, user_id, [Role.HEAD])
        yield from NoticeRaised.to(heads, "AgentBlocked", company_id, agent_user_id=user_id)


def lock_as_operator(actor: Actor | None, user_id: UUID) -> User:
    users = access.authorise_operator(actor, user_id)
    if user_id not in users or users[user_id].is_key:
        raise NotFound
    if users[user_id].erased_at:
        raise ValidationFailed.on("userId", _("This person has been erased."))
    if actor and actor.is_key and users[user_id].is_superuser:
        raise PermissionDenied(_("No key can change a platform operator's account."))
    return users[user_id]


def save_profile(user: User) -> None:
    """Save a locked user's profile, update their open cards, and publish the change.

    The event holds no name or contacts, so a consumer that keeps those looks the user up again.
    """
    at = db.now()
    user.version, user.updated_at = user.version + 1, at
    user.save()
    record(user_snapshot(user), *follow_profile(user, at), at=at)


def _check_unused(phone: str, advice: str = "") -> None:
    if User.objects.filter(phone=phone).exists():
        message = " ".join([_("Another account already has this number."), advice])
        raise ValidationFailed.on("phone", message.strip())


def _audit(action: Action, actor: Actor | None, user: User, **data: Any) -> None:
    actor_id = actor.id if actor else None
    audit.write(audit.entry(action, at=db.now(), actor_id=actor_id, subject_id=user.id, **data))
