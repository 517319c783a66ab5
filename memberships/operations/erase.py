"""Erasing a person's name, contacts and the notes about them. Ids, dates and amounts stay."""

import json
from collections.abc import Iterable
from datetime import datetime
from itertools import chain
from typing import Any
from uuid import UUID

from axes.models import AccessAttempt, AccessFailureLog, AccessLog
from django.conf import settings
from django.contrib.sessions.models import Session
from django.db.models import Q, QuerySet
from django.utils import formats, timezone
from django.utils.translation import gettext as _

from memberships import access, audit, identifiers
from memberships.access import Actor
from memberships.contracts import UserChanged
from memberships.errors import LeftRecently, NotFound, Refusal, StillWorks
from memberships.events import record
from memberships.models import (
    AuditEntry,
    BatchLine,
    ChangeAlert,
    ConfirmationCode,
    Export,
    FormerManager,
    FormOutcome,
    IdempotentResponse,
    ImportRow,
    Invitation,
    IssuedItem,
    LostAccount,
    OidcLink,
    Resignation,
    ScheduledTermination,
    SecondFactor,
    SignInCode,
    StaffImport,
    User,
)
from memberships.models.audit import PERSONAL_KEYS
from memberships.models.card import Trait, blanks, card_fields
from memberships.models.imports import UNCONFIRMED
from memberships.operations.accounts import give_up_number
from memberships.operations.invite import revoke_all
from memberships.operations.shared.atomic import operation
from memberships.operations.shared.erased_identities import end_external_id, end_links
from memberships.operations.shared.standing import Standing
from memberships.ports import personal_data
from memberships.ports.personal_data import Traces
from memberships.queries import addressed_to, own_data
from memberships.vocabulary import UserStatus
from outbox import db
from outbox.contract import without_unrecorded
from outbox.models import Message

_PERSONAL_IN_ANSWERS = {
    "accountName",
    "agentFullName",
    "agentName",
    "agentPhone",
    "email",
    "externalId",
    "name",
    "subject",
    *PERSONAL_KEYS,
}


@operation()
def erase_user(*, actor: Actor, user_id: UUID) -> None:
    """Erase an account's personal data, as its owner or a platform operator. It cannot be undone.

    The person must hold no role in any agency. To erase themselves, they must also wait
    `PIN_ERASURE_WAIT` after their latest exit.
    """
    access.require_person(actor)
    lock = access.lock_actor if user_id == actor.id else access.authorise_operator
    users = lock(actor, user_id)
    if user_id not in users:
        raise NotFound
    person, at = Standing.of(users[user_id]), db.now()
    if not person.user.erased_at:
        check_erasable(person.user, must_wait=user_id == actor.id, at=at)
        erase(person, actor_id=actor.id, at=at)


def check_erasable(user: User, *, must_wait: bool, at: datetime) -> None:
    if user.is_superuser:
        raise StillWorks(_("A platform operator's account cannot be erased."))
    if user.roles.exclude(company=None).exists():
        raise StillWorks
    personal_data.send(personal_data.erasure_asked, user_id=user.id)
    if must_wait:
        _check_waited(user, at)


def obstacle(user: User, *, must_wait: bool) -> str | None:
    """Return why `erase_user` would refuse now, or None, so that a page can say so in advance."""
    try:
        check_erasable(user, must_wait=must_wait, at=db.now())
    except Refusal as refusal:
        return str(refusal)
    return None


def erase(person: Standing, *, actor_id: UUID | None, at: datetime) -> None:
    """Erase a person without any checks. They must be locked, and hold no role in any agency."""
    user = person.user
    record(*revoke_all(Invitation.objects.filter(addressed_to(user)), None, at), at=at)
    give_up_number(user, at)
    numbers = own_data.numbers(user)
    invitations = own_data.invitations(user, numbers)
    earlier = AuditEntry.objects.filter(subject=user, data__has_key="oldFullName")
    names = {
        user.full_name,
        *(entry.data["oldFullName"] for entry in earlier),
        *chain(*user.cards.values_list("full_name", "seen_name")),
        *invitations.values_list("full_name", flat=True),
    }
    email = user.email if user.email_confirmed else ""  # An unconfirmed one may not be theirs.
    traces = Traces(
        user.id,
        names=frozenset(names - {""}),
        addresses=frozenset({email, *own_data.unshared_numbers(user, numbers, invitations)} - {""}),
        invitation_ids=frozenset(invitations.values_list("id", flat=True)),
        membership_ids=frozenset(user.memberships.values_list("id", flat=True)),
        request_ids=frozenset(user.join_requests.values_list("id", flat=True)),
        card_ids=frozenset(own_data.card_ids_of(user.id)),
        company_ids=_agencies_of(user),
    )
    personal_data.send(personal_data.erasing, traces=traces)
    _forget_imports(user, traces, numbers)
    _forget_exports(user, traces)
    _blank_log(user, traces)
    _blank_records(user, traces)
    _blank_events(user)
    _blank_answers(traces)
    _blank_form_outcomes(traces)
    _forget_sign_ins(user, traces, numbers)
    end_links(OidcLink.objects.filter(user=user), at)

    user.full_name = user.phone = user.email = ""
    end_external_id(user, at)
    user.set_unusable_password()
    user.has_second_factor = False
    user.status, user.erased_at, user.signed_out_at = UserStatus.BLOCKED, at, at
    entries = (
        audit.entry(
            audit.Action.ERASED, at=at, actor_id=actor_id, subject_id=user.id, company_id=company_id
        )
        for company_id in [None, *sorted(_exits(user))]
    )
    record(*entries, *person.save(at), at=at)


def _exits(user: User, *which: Q) -> dict[UUID, Any]:
    """Return when the user last left each agency, by agency id."""
    as_manager = FormerManager.objects.filter(user=user).values_list("company", "left_at")
    exits: list[Any] = [
        *user.memberships.filter(*which).values_list("company", "left_at"),
        *as_manager,
        *own_data.cards(user).exclude(ended_at=None).values_list("company", "ended_at"),
    ]
    return dict(sorted(exits, key=lambda each: each[1]))


def _check_waited(user: User, at: datetime) -> None:
    exits = _exits(user, ~Q(card__is_mistake=True))
    if exits and at < (allowed_at := max(exits.values()) + settings.PIN_ERASURE_WAIT):
        when = formats.date_format(timezone.localtime(allowed_at), "SHORT_DATE_FORMAT")
        message = _("Your last agency has time to settle with you. Ask again after %(when)s.")
        raise LeftRecently(message % {"when": when}, allowedAt=allowed_at)


def _blank_log(user: User, traces: Traces) -> None:
    card_ids = own_data.cards(user).filter(agent_user=None).values_list("id", flat=True)
    audit.blank(AuditEntry.objects.filter(subject=user))
    named = {
        "invitationId": traces.invitation_ids,
        "cardId": card_ids,
        "requestId": traces.request_ids,
    }
    for key, ids in named.items():
        audit.blank(_entries_naming(key, ids))
    still_open = own_data.open_cards_under_number(user).values_list("id", flat=True)
    but_the_number = set(PERSONAL_KEYS) - {"phone", "oldPhone"}
    audit.blank(_entries_naming("cardId", still_open), keeping=but_the_number)


def _blank_records(user: User, traces: Traces) -> None:
    cards = own_data.cards(user)
    IssuedItem.objects.filter(card__in=cards).update(name="")
    BatchLine.objects.filter(card__in=cards).update(note="", on_paper={})
    cards.update(**blanks([*card_fields(Trait.PERSONAL), "seen_name", "awaits_owner"]))
    still_open = own_data.open_cards_under_number(user)
    still_open.filter(email__in=traces.addresses).update(email="")
    still_open.update(phone="", former_holder=None)
    FormerManager.objects.filter(user=user).update(full_name="", phone="")
    ScheduledTermination.objects.filter(membership__agent_user=user).update(
        note="", left_because=""
    )
    Resignation.objects.filter(membership__agent_user=user).update(left_because="")
    user.pauses.update(note="")
    user.join_requests.all().delete()
    user.proofs.all().delete()
    user.decisions.all().delete()
    Invitation.objects.filter(id__in=traces.invitation_ids).update(full_name="", phone="", card={})


def _agencies_of(user: User) -> frozenset[UUID]:
    """Return the ids of the agencies that have a card for the user, or had them as a manager."""
    cards = own_data.cards(user) | own_data.open_cards_under_number(user)
    return frozenset({*cards.values_list("company", flat=True), *_exits(user)})


def _forget_imports(user: User, traces: Traces, numbers: list[own_data.HeldNumber]) -> None:
    """Delete the draft imports of the user's former agencies, and the imported rows about them.

    A draft is deleted whole, since its file cannot be edited. A row is matched by its card, by a
    number that was theirs when the file was uploaded, or by their name in an agency that knew them.
    """
    worked_in = Q(company__in=traces.company_ids)
    StaffImport.objects.filter(worked_in, stage__in=UNCONFIRMED).only("id").delete()
    invited_by = Invitation.objects.filter(id__in=traces.invitation_ids).values("company")
    knew = StaffImport.objects.filter(worked_in | Q(company__in=invited_by))
    ImportRow.objects.filter(
        Q(matched_id__in=list(own_data.cards(user).values_list("id", flat=True)))
        | Q(invitation__in=traces.invitation_ids)
        | Q(
            matched_id=None, phone__in=["", *(n.phone for n in numbers)], full_name__in=traces.names
        ),
        job__in=knew,
    ).delete()
    for number in filter(lambda each: each.phone, numbers):
        came_then = Q(job__created_at__range=(number.since, number.until))
        still_open = own_data.open_cards_under_number(user).values("id")
        unproven = Q(matched_id=None) | Q(matched_id__in=still_open)
        ImportRow.objects.filter(came_then, unproven, phone=number.phone).delete()


def _forget_exports(user: User, traces: Traces) -> None:
    """Delete every export of the user's former agencies, and any other with a row about them."""
    theirs = Q(actor=user) | Q(subject=user)
    in_log = _row_ids(AuditEntry.objects.filter(theirs))
    naming = [str(id_) for id_ in traces.invitation_ids]
    for key, ids in [("requestId", traces.request_ids), ("invitationId", traces.invitation_ids)]:
        naming += _row_ids(_entries_naming(key, ids))
    Export.objects.filter(
        Q(company__in=traces.company_ids)
        | Q(company=None, row_ids__has_any_keys=in_log or [""])
        | Q(row_ids__has_any_keys=naming or [""])
    ).delete()


def _entries_naming(key: str, ids: Iterable[UUID]) -> QuerySet[AuditEntry]:
    return AuditEntry.objects.filter(
        **{"data__has_key": key, f"data__{key}__in": [str(id_) for id_ in ids]}
    )


def _row_ids(entries: QuerySet[AuditEntry]) -> list[str]:
    return [str(id_) for id_ in entries.values_list("id", flat=True)]


def _blank_events(user: User) -> None:
    """Blank the user's personal data in the outbox, from which the feed still serves events.

    Kafka's copies last until the topic drops them.
    """
    for message in Message.objects.filter(topic=UserChanged.topic, key=str(user.id)):
        if (blanked := without_unrecorded(message.topic, message.payload)) != message.payload:
            Message.objects.filter(id=message.id).update(payload=blanked)


def _blank_answers(traces: Traces) -> None:
    """Blank the person's data in the API responses that are stored for idempotency.

    The responses are not deleted, or a repeated request would be carried out again.
    """
    marks = {str(traces.user_id), *traces.addresses, *map(str, traces.invitation_ids)}

    def blanked(node: Any, is_theirs: bool) -> Any:
        if isinstance(node, list):
            return [blanked(item, is_theirs) for item in node]
        if not isinstance(node, dict):
            return node
        is_theirs = is_theirs or any(isinstance(v, str) and v in marks for v in node.values())
        return {
            key: ""
            if is_theirs and value and key in _PERSONAL_IN_ANSWERS
            else blanked(value, is_theirs)
            for key, value in node.items()
        }

    for answer in IdempotentResponse.objects.filter(about__overlap=traces.identifiers):
        answer.body = json.dumps(blanked(json.loads(answer.body), False), ensure_ascii=False)
        answer.about = identifiers.found_in(answer.body)
        answer.save(update_fields=["body", "about"])


def _blank_form_outcomes(traces: Traces) -> None:
    """Clear the messages and query strings of the stored form outcomes that may name the person.

    The outcomes are not deleted, or a form that is sent again would act again.
    """
    theirs = Q(about__overlap=traces.identifiers) | Q(about=None)
    for outcome in FormOutcome.objects.filter(theirs):
        outcome.location = outcome.location.partition("?")[0]
        outcome.messages, outcome.about = [], []
        outcome.save()


def _forget_sign_ins(user: User, traces: Traces, numbers: list[own_data.HeldNumber]) -> None:
    for own in (SecondFactor, ChangeAlert):
        own.objects.filter(user=user).delete()
    for log in (AccessAttempt, AccessFailureLog, AccessLog):
        log.objects.filter(own_data.sign_ins(numbers)).delete()
    LostAccount.objects.filter(id=user.id).delete()
    free = {number.phone for number in numbers} & traces.addresses
    for sent in (SignInCode, ConfirmationCode):
        sent.objects.filter(phone__in=free).delete()
    theirs = identifiers.found_in(" ".join([str(user.id), *free]))
    Session.objects.filter(subjects__about__overlap=theirs).delete()
