"""Demo data, made by the real operations. Every name and number in it is made up."""

import os
import random
import secrets
from collections.abc import Iterator
from datetime import timedelta
from decimal import Decimal
from itertools import count, cycle, product
from typing import Any

from django.conf import settings
from django.db import transaction

from consumers.crm import operations as crm
from consumers.crm.models import ParticipantRole, ProcessStatus, TaskType
from consumers.systems.models import System
from consumers.systems.operations.checks import check_system
from consumers.systems.operations.systems import add_system, delete_system
from consumers.systems.user_lists import UserList
from memberships.access import Caller, managed_companies
from memberships.models import Company, User
from memberships.operations import (
    accounts,
    cards,
    companies,
    invite,
    join,
    join_links,
    join_requests,
    leave,
    managers,
    staff,
    terminate,
)
from memberships.operations.handover import Handover
from memberships.operations.import_history import Period, import_history
from memberships.operations.pause import pause_access
from memberships.operations.reinstate import reinstate
from memberships.vocabulary import LeaveReason, ProcessKind, Role, UserType
from outbox import db
from pin_identity.local.scim import ScimServer

OPERATOR, HEAD, AGENT, INVESTOR, OFFICE_HEAD = (f"+7999000000{n}" for n in range(1, 6))

_SURNAMES = "Берёзин Клёнов Липин Рябинин Ольхов Соснин Дубков Ясенев Кедров Вязов".split()  # noqa: SIM905
_NAMES = "Анна Пётр Мария Илья Ольга Артём Вера Олег".split()  # noqa: SIM905
_STREETS = "Садовая Речная Лесная Заводская Озёрная Парковая".split()  # noqa: SIM905
CONNECTED = "Портал агентства"
_OFFICES = ("Центральный", "На Речной", "Заречье")


def password() -> str:
    return os.environ.get("PIN_DEMO_PASSWORD") or secrets.token_hex(8)


def sign_ins(shared_password: str) -> list[str]:
    return [
        f"Demo sign-ins, all with the password {shared_password}",
        f"  Platform operator  {OPERATOR}",
        f"  Agency head        {HEAD}",
        f"  Head of an office  {OFFICE_HEAD}",
        f"  Agent              {AGENT}  (at /me/, by the code that this log then shows)",
        f"  Investor           {INVESTOR}  (likewise)",
    ]


@transaction.atomic
def seed(shared_password: str) -> None:
    chance = random.Random(1)
    people = _people(chance)

    def account(phone: str, name: str, user_type: str) -> User:
        return accounts.create_user(
            actor=None, phone=phone, full_name=name, user_type=user_type, password=shared_password
        )

    operator_account = accounts.create_operator(
        phone=OPERATOR, password=shared_password, full_name="Оператор платформы"
    )
    operator = Caller(operator_account.id, is_superuser=True, has_second_factor=True)
    head = account(HEAD, "Северова Елена", UserType.EMPLOYEE)
    agent = account(AGENT, "Примеров Антон", UserType.AGENT)
    account(INVESTOR, "Образцова Ирина", UserType.INVESTOR)

    def agency(name: str, time_zone: str, its_head: User) -> Company:
        return companies.create_company(
            actor=operator, name=name, head_user_id=its_head.id, time_zone=time_zone
        )

    def employee() -> User:
        phone, name = next(people)
        return accounts.create_user(
            actor=operator, phone=phone, full_name=name, user_type=UserType.EMPLOYEE
        )

    main = agency("Белый квартал", "Europe/Moscow", head)
    other = agency("Дом у моря", "Asia/Vladivostok", other_head := employee())
    third = agency("Уральские ключи", "Asia/Yekaterinburg", employee())
    managers.appoint_manager(
        actor=operator, company_id=main.id, user_id=employee().id, role=Role.ADMIN
    )
    usual = ["Ключ от офиса", "SIM-карта", "Пропуск"]
    companies.change_settings(actor=head, company_id=main.id, usual_items=usual)
    team = _staff(main, 30, people, chance)
    for card, reason in zip(main.cards.order_by("phone"), cycle(main.exit_reasons[:4])):
        why: Any = {"left_because": reason} if card.listed_until else {}
        cards.change_card(actor=head, company_id=main.id, card_id=card.id, position="Агент", **why)
    managers.appoint_manager(
        actor=operator,
        company_id=main.id,
        user_id=account(OFFICE_HEAD, "Речнова Ольга", UserType.EMPLOYEE).id,
        role=Role.OFFICE_HEAD,
        office_ids=[main.offices.get(name=_OFFICES[1]).id],
    )
    other_team = _staff(other, 12, people, chance)
    _staff(third, 8, people, chance)

    for manager, company, joiner in [(head, main, agent), (other_head, other, team[0])]:
        invited = invite.invite(actor=manager, company_id=company.id, phone=joiner.phone)
        join.accept_invitation(actor=joiner, invitation_id=invited.invitation.id)
    invite.invite_many(actor=head, company_id=main.id, people=dict(next(people) for _ in range(3)))
    staff.add_card(actor=head, company_id=main.id, full_name="Счётова Вера", position="Бухгалтер")
    link = join_links.make_link(actor=head, company_id=main.id)
    join_requests.ask_to_join(actor=employee(), token=link.token)
    if "crm" in settings.PIN_CONSUMERS:
        _work(main, [*team[:10], agent], chance)
        _work(other, other_team[:4], chance)
    terminate.terminate_membership(
        actor=head,
        company_id=main.id,
        agent_user_id=team[2].id,
        effective_at=(db.now() + timedelta(days=7)).replace(hour=15, minute=0, second=0),
        handover=Handover(team[3].id),
        note="Переезд в другой город",
    )
    by_head: dict[str, Any] = {"actor": head, "company_id": main.id}
    if "systems" in settings.PIN_CONSUMERS:
        _systems(head, main)
    pause_access(
        **by_head, user_id=team[4].id, until=db.now() + timedelta(days=90), note="Отпуск по уходу"
    )
    shared = Handover(shared_among=(team[6].id, team[7].id))
    terminate.terminate_membership(**by_head, agent_user_id=team[5].id, handover=shared)
    offer = reinstate(**by_head, agent_user_id=team[5].id)
    join.accept_invitation(actor=team[5], invitation_id=offer.id)
    in_two_weeks = (db.now() + timedelta(days=14)).replace(hour=20, minute=59, second=0)
    leave.leave_agency(actor=team[8], company_id=main.id, effective_at=in_two_weeks)
    terminate.terminate_membership(
        **by_head, agent_user_id=team[9].id, handover=shared, by_agreement=True
    )


def _people(chance: random.Random) -> Iterator[tuple[str, str]]:
    names = [
        f"{surname}{'а' if name.endswith(('а', 'ия')) else ''} {name}"
        for surname, name in product(_SURNAMES, _NAMES)
    ]
    chance.shuffle(names)
    return zip((f"+7999001{n:04}" for n in count(1)), names, strict=False)


def _staff(
    company: Company, size: int, people: Iterator[tuple[str, str]], chance: random.Random
) -> list[User]:
    """Import just over a year of joins and exits, and return the agents who are still there."""
    now, periods = db.now(), []
    for row in range(size):
        phone, name = next(people)
        days = chance.randint(30, 420)
        left_at = reason = None
        if row % 3 == 2:
            left_at = now - timedelta(days=chance.randint(1, days - 20))
            reason = chance.choice([LeaveReason.SELF_LEAVE, *LeaveReason])
        card = f"{101 + row:04}", chance.choice(_OFFICES) if size > 10 else ""
        periods.append(Period(row, phone, name, now - timedelta(days=days), left_at, reason, *card))
    import_history(company_id=company.id, periods=periods)
    staying = [period.phone for period in periods if period.left_at is None]
    return list(User.objects.filter(phone__in=staying).order_by("phone"))


def _systems(head: User, company: Company) -> None:
    """Add three systems with accounts for the team. The last also has one for a past leaver."""
    by_head: dict[str, Any] = {"actor": head, "company_id": company.id}
    known = company.cards.exclude(phone="").order_by("phone")
    working, forgotten = known.filter(listed_until=None), known.exclude(listed_until=None)[:1]
    lists = {"Битрикс24": [*working], "Яндекс 360": [*working], "Циан": [*working[:9], *forgotten]}
    for name, people in lists.items():
        rows = [f"agent{c.phone[-4:]}@example.com;{c.full_name};{c.phone}" for c in people]
        text = "\n".join(["Логин;ФИО;Телефон", *rows, *["info@example.com;;"] * ("360" in name)])
        listed, system = UserList.of(text.encode(), {}), add_system(**by_head, name=name)
        check_system(**by_head, system_id=system.id, listed=listed, users=listed.users())


def connect(server: ScimServer) -> None:
    """Fill the SCIM server with the team, and connect it to the demo's agency.

    The server stores nothing, so this is repeated at each start.
    """
    head = User.objects.get(phone=HEAD)
    company = managed_companies(head).get()
    by_head: dict[str, Any] = {"actor": head, "company_id": company.id}
    for old in System.objects.filter(company_id=company.id, name=CONNECTED):
        delete_system(**by_head, system_id=old.id)
    for card in company.cards.filter(listed_until=None).exclude(phone=""):
        phone = [{"value": card.phone}]
        server.add_user("demo", f"agent{card.phone[1:]}", card.full_name, phoneNumbers=phone)
    url, secret = server.url("demo"), server.token
    add_system(**by_head, name=CONNECTED, kind="Scim", url=url, secret=secret, closes=True)


def _work(company: Company, team: list[User], chance: random.Random) -> None:
    for number, agent in enumerate(team):
        for kind in [ProcessKind.DEAL, ProcessKind.DEAL, chance.choice(list(ProcessKind))]:
            title = f"ул. {chance.choice(_STREETS)}, {chance.randint(1, 60)}"
            title += f", кв. {chance.randint(1, 200)}"
            process = crm.create_process(actor=agent, company_id=company.id, kind=kind, title=title)
            helper_id = team[number - 1].id
            crm.assign_role(
                actor=agent, seen=process, role=ParticipantRole.CO_AGENT, user_id=helper_id
            )
            if kind == ProcessKind.DEAL and chance.random() < 0.4:
                commission = Decimal(chance.randint(8, 40) * 10_000)
                crm.close_process(
                    actor=agent, seen=process, outcome=ProcessStatus.WON, commission=commission
                )
            else:
                crm.add_task(
                    actor=agent,
                    seen=process,
                    task_type=TaskType.MEETING,
                    due_at=db.now() + timedelta(days=chance.randint(1, 14)),
                    assignee_id=helper_id,
                )
