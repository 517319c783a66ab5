"""Creating an agency, changing its settings, and suspending or reactivating it."""

from collections.abc import Iterable, Mapping
from datetime import datetime
from functools import partial
from uuid import UUID, uuid4

from django.utils.translation import gettext as _

from memberships import access, audit
from memberships.access import Actor
from memberships.contracts import CompanyChanged
from memberships.errors import CompanyClosed, ValidationFailed
from memberships.events import Fact, company_changed, company_known, record
from memberships.lib import positions, reasons
from memberships.models import Company, User
from memberships.models.company import DEFAULT_TIME_ZONE
from memberships.operations.accounts import find_or_create_user
from memberships.operations.cards import follow_time_zone
from memberships.operations.items import check_usual
from memberships.operations.managers import appoint_manager, grant_manager_role, offer_password
from memberships.operations.shared import lost_accounts
from memberships.operations.shared.admission import Ground, Way
from memberships.operations.shared.atomic import operation
from memberships.operations.shared.locks import lock_company
from memberships.operations.shared.standing import Standing
from memberships.vocabulary import CompanyStatus, CompanyType, Role, UserType
from outbox import db, versions


@operation()
def create_company(
    *,
    actor: Actor | None,
    name: str,
    head_user_id: UUID,
    company_type: str = CompanyType.AGENCY,
    time_zone: str = DEFAULT_TIME_ZONE,
    open_enrollment: bool = False,
    company_id: UUID | None = None,
    external_id: str | None = None,
) -> Company:
    """Create a company, with an existing user as its first head.

    `actor` is a platform operator, or None for a command run on the server.
    """
    if actor and external_id:
        access.require_source(actor)
    actor_id = actor.id if actor else None
    users = access.authorise_operator(actor, head_user_id)
    if company_id and Company.objects.filter(id=company_id).exists():
        raise ValidationFailed.on("id", _("This id is already in use."))
    if (named := users.get(head_user_id)) is None or named.is_key or not named.is_active:
        raise ValidationFailed.on("headUserId", _("There is no such user, or they are blocked."))
    at = db.now()
    company = Company(
        id=company_id or uuid4(),
        external_id=external_id,
        name=name,
        type=company_type,
        status=CompanyStatus.ACTIVE,
        time_zone=time_zone,
        open_enrollment=open_enrollment,
    )
    lost_accounts.carry_on_company(company, keep_id=bool(company_id))
    company.version = versions.seen(CompanyChanged, [company.id])[company.id]
    created = company_changed(company)
    ground = Ground.of_appointment(actor, at, rejoin=False) if actor else Ground(Way.OPERATOR, at)
    company.save(force_insert=True)
    head = Standing.of(users[head_user_id])
    record(
        audit.entry(audit.Action.COMPANY_CREATED, at=at, actor_id=actor_id, company_id=company.id),
        created,
        *grant_manager_role(head, company, Role.HEAD, ground, actor_id, at),
        *head.save(at),
        *[company_known(company)] * bool(external_id),
        at=at,
    )
    offer_password(actor, head.user, company.id)
    if lost_accounts.end_companies([company.id]):
        suspend(company, at)
    return company


@operation()
def create_agency(
    *,
    actor: Actor | None,
    name: str,
    head_phone: str,
    head_name: str = "",
    head_password: str | None = None,
    company_type: str = CompanyType.AGENCY,
    time_zone: str = DEFAULT_TIME_ZONE,
) -> tuple[Company, User]:
    """Create a company and return it with its first head, whose account is created if need be."""
    head = find_or_create_user(
        actor=actor,
        phone=head_phone,
        full_name=head_name,
        user_type=UserType.EMPLOYEE,
        password=head_password,
    )
    company = create_company(
        actor=actor, name=name, head_user_id=head.id, company_type=company_type, time_zone=time_zone
    )
    return company, head


@operation()
def appoint_head(*, actor: Actor, company_id: UUID, head_phone: str, head_name: str = "") -> User:
    """Appoint a head by phone number, as a platform operator. This reopens a closed agency.

    If the number has no account, one is created.
    """
    access.require_operator(actor)
    head = find_or_create_user(
        actor=actor, phone=head_phone, full_name=head_name, user_type=UserType.EMPLOYEE
    )
    return appoint_manager(actor=actor, company_id=company_id, user_id=head.id, role=Role.HEAD)


@operation()
def change_settings(
    *,
    actor: Actor,
    company_id: UUID,
    time_zone: str | None = None,
    open_enrollment: bool | None = None,
    name: str | None = None,
    requires_second_factor: bool | None = None,
    managers_choose_successors: bool | None = None,
    hides_work: bool | None = None,
    usual_items: Iterable[str] | None = None,
    agent_positions: Iterable[str] | None = None,
    exit_reasons: Iterable[str] | None = None,
) -> Company:
    """Change an agency's settings. Any that is None stays as it is.

    Only a head may set `name`, `requires_second_factor` and `agent_positions`.
    """
    is_for_head = (name, requires_second_factor, agent_positions) != (None, None, None)
    access.authorise(
        actor, company_id, access.MANAGE_MANAGERS if is_for_head else access.MANAGE_USERS
    )
    if requires_second_factor is not None:
        access.require_person(actor)
    if requires_second_factor and access.Caller.of(actor).is_single_factor:
        raise ValidationFailed(_("Set up your own second factor first, under “My account”."))
    if name == "":
        raise ValidationFailed.on("name", _("The agency needs a title."))
    wanted = {
        "name": name,
        "time_zone": time_zone,
        "open_enrollment": open_enrollment,
        "requires_second_factor": requires_second_factor,
        "managers_choose_successors": managers_choose_successors,
        "hides_work": hides_work,
        "usual_items": None if usual_items is None else check_usual(usual_items),
        "agent_positions": None if agent_positions is None else positions.check(agent_positions),
        "exit_reasons": None if exit_reasons is None else reasons.check(exit_reasons),
    }
    changes = {field: value for field, value in wanted.items() if value is not None}
    return _change(actor, company_id, audit.Action.COMPANY_CHANGED, **changes)


@operation()
def suspend_company(*, actor: Actor, company_id: UUID) -> Company:
    """Suspend an agency, so that nobody can join it. No membership ends, and people can leave."""
    access.authorise_operator(actor)
    return _change(actor, company_id, audit.Action.SUSPENDED, status=CompanyStatus.SUSPENDED)


@operation()
def reactivate_company(*, actor: Actor, company_id: UUID) -> Company:
    access.authorise_operator(actor)
    if lock_company(company_id).closed_at:
        raise CompanyClosed
    return _change(actor, company_id, audit.Action.REACTIVATED, status=CompanyStatus.ACTIVE)


def suspend(company: Company, at: datetime, *, backfill: bool = False) -> None:
    """Suspend a locked agency with no actor, as an import or a recovery does."""
    suspended = {"status": CompanyStatus.SUSPENDED}
    record(*_apply(company, suspended, audit.Action.SUSPENDED, None, at), at=at, backfill=backfill)


def _change(actor: Actor, company_id: UUID, action: audit.Action, **values: object) -> Company:
    company = lock_company(company_id)
    if changes := {
        name: value for name, value in values.items() if getattr(company, name) != value
    }:
        at = db.now()
        record(*_apply(company, changes, action, actor.id, at), at=at)
    return company


def _apply(
    company: Company,
    values: Mapping[str, object],
    action: audit.Action,
    actor_id: UUID | None,
    at: datetime,
) -> list[Fact]:
    changes, company.updated_at = dict(values), at
    before = {name: getattr(company, name) for name in changes}
    for name, value in changes.items():
        setattr(company, name, value)
    facts: list[Fact] = [company_changed(company)] if changes.keys() & {"name", "status"} else []
    company.save(update_fields=[*changes, "version", "updated_at"])
    if "time_zone" in changes:
        follow_time_zone(company)
    entry = partial(audit.entry, at=at, actor_id=actor_id, company_id=company.id)
    if changes.pop("name", None):
        facts.append(
            entry(audit.Action.COMPANY_RENAMED, name=company.name, oldName=before.pop("name"))
        )
    if changes:
        facts.append(entry(action, changes=changes, before=before))
    return facts
