"""Finds every admin URL, so that a new page is tested without anyone adding it."""

import re
from itertools import product
from types import SimpleNamespace

from django.urls import reverse

from consumers.crm.models import Process
from consumers.models import DeadLetter
from consumers.systems.models import Handover as ClientHandover
from consumers.systems.operations.checks import keep_draft
from consumers.webhooks import operations as webhooks
from memberships.access import Caller
from memberships.auth import agency_keys
from memberships.backoffice.base.components import url
from memberships.backoffice.base.site import site
from memberships.exporting import exporters, long_exports
from memberships.importing import imports
from memberships.importing.draft_reading import read_if_short, stored_outline
from memberships.models import IssuedItem, Pause
from memberships.operations import leave
from memberships.operations.handover import Handover
from outbox import db
from tests.support.factories import (
    AgencyFactory,
    UserFactory,
    add_office,
    asked,
    dismiss,
    employee,
    end_card,
    give_item,
    give_notice,
    hire,
    invited,
    membership_of,
    never_told,
    open_deal,
    pause,
    promote,
    refused_batch,
    schedule,
    sign_in_as,
    win_deal,
    write_card,
)
from tests.support.jobs import run_next
from tests.support.pipeline import MEMBERSHIPS
from tests.support.systems import a_handover, add_account, add_system

OF_A_CONNECTION = (
    *("connection", "start_closing", "stop_closing", "release_closings"),
    *("read_again", "trust_list", "disconnect"),
)
TICKED_ACCOUNTS = ("closed", "asked", "reopened", "linked", "ignored")


def uploaded(agency, text, **more):
    ids = {"actor": agency.head, "company_id": agency.id}
    job = imports.upload(**ids, content=text.encode(), is_pasted=True, **more)
    if (job := read_if_short(job)).stage == "Draft":  # The guessed columns are accepted.
        columns = {str(at): role for at, role in stored_outline(job).columns}
        job = read_if_short(imports.choose(**ids, job_id=job.id, choices={"columns": columns}))
    return job


def exported(agency):
    ids = list(agency.cards.values_list("id", flat=True))
    asked = {"exporter": exporters.Team(), "ids": ids, "name": agency.name, "file_format": "csv"}
    job = long_exports.ask(actor=Caller.of(agency.head), company_id=agency.id, **asked)
    run_next("Export")
    return job


def furnished(marker, amount="1000.00"):
    """An agency with something on every page, and the marker in every text."""
    agency = AgencyFactory(name=marker, head=UserFactory(full_name=marker, user_type="Employee"))
    agent, leaver, former = (hire(agency, full_name=marker) for _ in range(3))
    promote(agency, agent, "agency_admin")
    schedule(agency, leaver, note=marker)
    give_notice(agency, leaver)
    open_deal(agency, leaver, marker)
    open_deal(agency, former, marker)
    for holder in (agent, leaver, former):
        give_item(agency, holder, marker)
    dismiss(agency, former, note=marker, handover=Handover(agency.head.id))
    pause(agency, hire(agency, full_name=marker), note=marker)
    write_card(agency, agent, office=marker, personnel_number=marker[:50], note=marker)
    flagged = open_deal(agency, agent, marker)
    dismiss(agency, returning := hire(agency, full_name=marker), by_agreement=True)
    Process.objects.filter(id=flagged.id).update(needs_reassignment=True)
    letter = DeadLetter.objects.create(
        consumer="crm",
        topic=marker,
        message_id=agent.id,
        value=marker.encode(),
        headers={},
        error=marker,
        failed_at=db.now(),
    )
    by_head = {"actor": agency.head, "company_id": agency.id}
    hook = webhooks.add(
        **by_head, url=f"https://пример.рф/{marker.split()[0]}", wanted=[MEMBERSHIPS]
    )[0]
    webhooks.send_test(**by_head, endpoint_id=hook.id)
    system = add_system(agency, marker[:100], usual=True)
    login = add_account(agency, system, marker, membership_of(former, agency).card)
    add_account(agency, system, f"{marker} 2")
    keep_draft(**by_head, system_id=system.id, content=f"Логин;Имя\n{marker};{marker}".encode())
    clients = a_handover(agency, membership_of(former, agency).card)
    ids = {
        "handover_id": clients.id,
        "system_id": system.id,
        "account_id": login.id,
        "key_id": agency_keys.issue(**by_head, name=marker, can_write=True)[0].pk,
        "endpoint_id": hook.id,
        "delivery_id": hook.deliveries.get()
        .attempts.create(at=db.now(), status=500, milliseconds=1)
        .delivery_id,
        "company_id": agency.id,
        "office_id": add_office(agency, f"{marker[:90]} 2").id,
        "user_id": agent.id,
        "membership_id": membership_of(agent, agency).id,
        "invitation_id": invited(agency, f"+7997{agent.phone[-7:]}", full_name=marker).id,
        "commission_id": win_deal(agency, agent, amount, marker).id,
        "process_id": flagged.id,
        "card_id": membership_of(former, agency).card.id,
        "job_id": uploaded(agency, f"{marker} +79991112233").id,
        "batch_id": refused_batch(agency, agent).id,
        "export_id": exported(agency).id,
        "line_id": never_told(membership_of(former, agency), marker).id,
        "letter_id": letter.id,
        "request_id": asked(agency, returning).id,
        "link_id": agency.join_links.get().id,
        "uidb64": "x",
        "token": "x",
    }
    stranger = UserFactory(full_name=marker)
    cards = {
        "open": employee(agency, full_name=marker, phone=f"+7996{agent.phone[-7:]}", office=marker),
        "ended": end_card(agency, employee(agency, full_name=marker), left_because=marker),
        "in doubt": employee(agency, full_name=marker, phone=stranger.phone),
    }
    sign_in_as(agency, cards["in doubt"], stranger)
    leave.leave_agency(actor=stranger, company_id=agency.id)
    people = {"agent": agent, "leaver": leaver, "former": former}
    return SimpleNamespace(agency=agency, **people, cards=cards, ids=ids)


def every_url(*worlds):
    """Each page's name and URL, with every mix of these agencies' ids."""
    for route in site.get_urls():
        names = list(route.pattern.converters)
        for mix in product(worlds, repeat=len(names)):
            ids = {name: world.ids[name] for name, world in zip(names, mix, strict=True)}
            yield route.name, reverse(f"admin:{route.name}", kwargs=ids)


def every_page(world):
    """`every_url`, with the rows and the people that make a page show its form."""
    agency, ids = world.agency, world.ids
    urls = dict(every_url(world))
    for name, ticked in [
        ("terminate_many", "membership_id"),
        ("import_terminate", "membership_id"),
        ("transfer", "membership_id"),
        ("reassign_many", "process_id"),
        ("resend_many", "invitation_id"),
        ("pay_many", "commission_id"),
        ("accounts_waived", "card_id"),
        *((f"accounts_{step}", "account_id") for step in TICKED_ACCOUNTS),
    ]:
        urls[name] += f"?id={ids[ticked]}"
    paused = Pause.objects.get(company=agency).user_id
    done = uploaded(agency, "+79991112244")
    sent = {"actor": agency.head, "company_id": agency.id, "job_id": done.id}
    imports.confirm(**sent, headings=[], texts_agents=True)
    # The platform's pages of one webhook or export are the same code as an agency's.
    of_platform = re.compile(r"/admin/(webhooks|exports)/\w+-")
    urls = {name: each for name, each in urls.items() if not of_platform.match(each)}
    for state, names in {
        "open": ["employee", "card_items", "end_card", "match_card"],
        "ended": ["reopen_card", "card_exit"],
        "in doubt": ["take_back", "confirm_exit"],
    }.items():
        urls |= {name: url(name, agency.id, world.cards[state].id) for name in names}
    connected = ClientHandover.objects.get(id=ids["handover_id"]).account.system_id
    urls |= {name: url(name, agency.id, connected) for name in OF_A_CONNECTION}
    due = IssuedItem.objects.get(card=ids["card_id"])
    return urls | {
        "mark_item": url("mark_item", agency.id, due.card_id, item=due.id, status="Returned"),
        "invite_cards": url("invite_cards", agency.id, id=world.cards["open"].id),
        "import_reading": url("import_reading", agency.id, uploaded(agency, "", is_long=True).id),
        "import_result": url("import_result", agency.id, done.id),
        "import_cancel": url("import_cancel", agency.id, done.id),
        "cancel_termination": url(
            "cancel_termination", agency.id, membership_of(world.leaver, agency).id
        ),
        "move_termination": url(
            "move_termination", agency.id, membership_of(world.leaver, agency).id
        ),
        "search": url("search", agency.id, q=agency.name[:20]),
        "successors": url("successors", agency.id, membership_of(world.leaver, agency).id),
        "coming exit": url("exit", agency.id, membership_of(world.leaver, agency).id),
        "exit": url("exit", agency.id, membership_of(world.former, agency).id),
        "exit_list": url("exit_list", agency.id, state="open"),
        "reinstate": url("reinstate", agency.id, world.former.id),
        "change_pause": url("change_pause", agency.id, paused),
        "resume": url("resume", agency.id, paused),
        "former agent": url("agent", agency.id, world.former.id),
    }
