"""An agency in which every route of the API has something to act on."""

from consumers.crm import operations as crm
from consumers.notifications.models import Notification
from consumers.rewards.operations import adjust_commission, pay_commission
from consumers.webhooks import operations as webhooks
from memberships.auth import agency_keys, credentials
from memberships.models import User
from memberships.operations import accounts, items
from outbox import db
from tests.support.api import Api
from tests.support.factories import (
    PASSWORD,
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
    join_link,
    membership_of,
    never_told,
    office_manager,
    open_deal,
    pause,
    proof_of,
    schedule,
    sign_in_as,
    win_deal,
)
from tests.support.routes import (
    WEBHOOK,
)
from tests.support.systems import a_handover, add_account, add_system


def route_world(agency, agent, operator, pipeline, sms):
    """Each kind of caller, and for each kind of work the values that the routes' paths need."""
    head = agency.head
    outsider = (elsewhere := AgencyFactory(head=UserFactory())).head
    office_manager(elsewhere, "agency_head")
    blocked, leaver, spare = (
        office_manager(agency),
        hire(agency),
        office_manager(agency, "agency_head"),
    )
    people = {
        "agent": agent,
        "colleague": hire(agency),
        "head": head,
        "admin": office_manager(agency),
        "operator": operator,
        "outsider": outsider,
        "blocked": blocked,
        "paused": office_manager(agency),
    }
    pause(agency, people["paused"])
    callers = {name: Api(user) for name, user in people.items()}
    callers |= {
        "nobody": Api(),
        "service": Api(token=credentials.issue_credential(name="crm", confirms=True)),
    }
    give_notice(agency, people["colleague"])
    accounts.block_user(actor=operator, user_id=blocked.id)
    schedule(agency, leaver)
    won = win_deal(agency, agent)
    work = {
        f"{kind.lower()}s": open_deal(agency, agent, kind=kind)
        for kind in ("Lead", "Deal", "Fixation")
    }
    task = {"task_type": "Meeting", "due_at": db.now(), "assignee_id": agent.id}
    tasks = {
        kind: crm.add_task(actor=agent, seen=process, **task) for kind, process in work.items()
    }
    invitation = invited(agency, outsider.phone)
    pipeline.drain()
    pay_commission(actor=head, company_id=agency.id, commission_id=won.id)
    adjust_commission(actor=head, company_id=agency.id, commission_id=won.id, amount=-1, note="x")
    Api().post("auth/code", {"phone": head.phone})
    handover = [{"processId": process.id, "agentUserId": spare.id} for process in work.values()]
    hook = {"url": WEBHOOK["url"], "wanted": WEBHOOK["topics"]}
    card, taken = (
        employee(agency, phone="+79995550001"),
        employee(agency, phone=UserFactory().phone),
    )
    sign_in_as(agency, taken, User.objects.get(phone=taken.phone))
    system = add_system(agency)
    values = {
        "handover_id": a_handover(agency, end_card(agency, employee(agency))).id,
        "system_id": system.id,
        "account_id": add_account(agency, system, "login", card).id,
        "card_id": card.id,
        "card_item": items.add_item(actor=head, company_id=agency.id, card_id=card.id, name="x").id,
        "ended_card": end_card(agency, employee(agency)).id,
        "taken_card": taken.id,
        "key_id": agency_keys.issue(actor=head, company_id=agency.id, name="x", can_write=False)[
            0
        ].pk,
        "endpoint_id": webhooks.add(actor=head, company_id=agency.id, **hook)[0].id,
        "platform_endpoint": webhooks.add(actor=operator, company_id=None, **hook)[0].id,
        "company_id": agency.id,
        "office_id": add_office(agency, "Север").id,
        "agent_user_id": leaver.id,
        "user_id": spare.id,
        "former": (ended := dismiss(agency, hire(agency))).agent_user_id,
        "ended_id": ended.id,
        "line_id": never_told(ended).id,
        "item_id": give_item(agency, leaver).id,
        "membership_id": membership_of(leaver, agency).id,
        "invitation_id": invitation.id,
        "request_id": asked(agency, outsider).id,
        "link_id": join_link(agency).id,
        "token": join_link(AgencyFactory()).token,
        "proof_id": proof_of(agent).id,
        "commission_id": won.id,
        "notification_id": Notification.objects.get(recipient_id=agent.id).id,
        "phone": head.phone,
        "code": sms.to(head.phone)[0][:6],
        "refresh": Api()
        .post("auth/token", {"phone": head.phone, "password": PASSWORD})
        .json()["refresh"],
        "handover": {"handover": handover},
        "leave": {"handover": handover, "companyId": agency.id},
    }
    return callers, [
        {**values, "kind": kind, "process_id": work[kind].id, "task_id": tasks[kind].id}
        for kind in work
    ]
