from datetime import timedelta

from django.db.models import F
from django.db.models.functions import Now

from consumers.notifications.models import Notification
from memberships.backoffice.base.components import url
from memberships.models import (
    AuditEntry,
    Card,
    Decision,
    Export,
    FormOutcome,
    Invitation,
    JoinLink,
    JoinRequest,
    Membership,
    StaffImport,
)
from memberships.operations import accounts, closing, companies, join_links, leave, offices
from memberships.operations.erase import erase_user
from memberships.operations.join_requests import (
    withdraw_request,
)
from memberships.operations.shared.request_ends import expire_requests
from memberships.restore.confirmation import await_confirmation, confirm_restore, end_bearers
from outbox import db
from tests.support.api import Api, ok, refused
from tests.support.factories import (
    AgencyFactory,
    UserFactory,
    add_office,
    asked,
    dismiss,
    hire,
    join_link,
    office_head,
    office_manager,
    pause,
    roles_of,
    schedule,
    transfer,
    write_card,
)
from tests.support.forms import Tab
from tests.support.pages import exported, uploaded
from tests.support.pipeline import MEMBERSHIPS, emitted
from tests.support.servers import triggers_off
from tests.support.sign_in import signed_in

NOT_PENDING = (409, "IDENTITY_JOIN_REQUEST_NOT_PENDING")
TOO_SOON = (409, "IDENTITY_JOIN_REQUEST_TOO_SOON")


def ask(user, agency):
    return Api(user).post("me/join-requests", {"token": join_link(agency).token})


def answer(agency, request, how, body=None, by=None):
    route = f"companies/{agency.id}/join-requests/{request.id}/{how}"
    return Api(by or agency.head).post(route, body)


def received(agency, by=None, **query):
    return Api(by or agency.head).results(f"companies/{agency.id}/join-requests", **query)


def log_of(agency, by=None):
    entries = Api(by or agency.head).results(f"companies/{agency.id}/audit-log")
    return [each["text"] for each in reversed(entries) if each["action"].startswith("request.")]


def test_an_investor_asks_gets_no_right_and_is_approved(agency, head, pipeline, sms):
    north, user = add_office(agency, "North"), UserFactory(user_type="Investor", full_name="Ann")
    link = ok(Api(head).post(f"companies/{agency.id}/join-links", {"officeId": north.id}), 201)
    assert link["url"] == f"http://127.0.0.1/join/{link['token']}"

    made = ok(Api(user).post("me/join-requests", {"token": link["token"]}), 201)
    assert made["status"] == "Pending"
    assert ok(Api(user).post("me/join-requests", {"token": link["token"]}))["id"] == made["id"]
    assert Api(user).get(f"companies/{agency.id}/colleagues").status_code == 404
    assert [(r["fullName"], r["phone"], r["history"]) for r in received(agency)] == [
        ("Ann", user.phone, [])
    ]

    request = JoinRequest.objects.get()
    membership = ok(answer(agency, request, "approve", {"card": {"personnelNumber": "007"}}))

    assert (membership["card"]["office"], membership["card"]["personnelNumber"]) == ("North", "007")
    assert roles_of(user) == {("agent", "Organization", agency.id)}
    assert ok(Api(user).get("me"))["type"] == "Agent"
    assert emitted(MEMBERSHIPS)[-1]["InvitationId"] == str(
        Invitation.objects.get(status="Accepted").id
    )
    assert Membership.objects.get().created_by_user == head
    assert refused(answer(agency, request, "approve")) == NOT_PENDING
    assert refused(ask(user, agency)) == (409, "IDENTITY_AGENT_ALREADY_IN_AGENCY")
    pipeline.deliver()
    assert sms.to(user.phone) == [
        f"{agency} has approved your request. You are on its team. http://127.0.0.1/me/"
    ]
    assert [text.partition(",")[0] for text in log_of(agency)] == [
        "Ann",
        f"{head} approved the request of Ann",
    ]


def test_a_refused_approval_leaves_the_request_open(agency):
    request = asked(agency)
    assert (
        answer(agency, request, "approve", {"card": {"startedOn": "2100-01-01"}}).status_code == 400
    )
    assert received(agency)[0]["status"] == "Pending"
    assert Invitation.objects.count() == 0


def test_who_cannot_ask(agency, operator):
    link, api = join_link(agency), Api(UserFactory())
    assert refused(ask(UserFactory(full_name=""), agency)) == (400, "VALIDATION_FAILED")
    assert refused(ask(operator, agency)) == (403, "PERMISSION_DENIED")
    companies.suspend_company(actor=operator, company_id=agency.id)
    assert refused(api.post("me/join-requests", {"token": link.token}))[0] == 409
    ok(Api(agency.head).call("DELETE", f"companies/{agency.id}/join-links/{link.id}"), 204)
    assert refused(api.post("me/join-requests", {"token": link.token})) == (404, "NOT_FOUND")
    assert not JoinRequest.objects.exists()


def test_someone_who_was_declined_is_told_and_waits_30_days(agency, pipeline, sms):
    user = (request := asked(agency)).user
    assert ok(answer(agency, request, "decline"))["status"] == "Declined"
    pipeline.deliver()
    assert "has declined your request" in sms.to(user.phone)[0]

    Decision.objects.update(made_at=Now() - timedelta(days=29, hours=23))
    assert refused(ask(user, agency)) == TOO_SOON
    ok(ask(user, AgencyFactory()), 201)
    Decision.objects.update(made_at=Now() - timedelta(days=30))
    ok(ask(user, agency), 201)


def test_a_termination_bars_for_30_days_and_the_agency_sees_how_it_ended(agency, agent):
    ended = dismiss(agency, agent)
    early = ask(agent, agency)
    assert refused(early) == TOO_SOON
    assert early.json()["allowedAt"][:10] == str((ended.left_at + timedelta(days=30)).date())

    month = timedelta(days=30)
    with triggers_off():
        Membership.objects.update(joined_at=F("joined_at") - month, left_at=F("left_at") - month)
    dismiss(other := AgencyFactory(), hire(other, agent))
    request = asked(agency, agent)

    assert [each["reason"] for each in received(agency)[0]["history"]] == ["ExcludedByAgency"]
    ok(answer(agency, request, "approve"))


def test_a_friendly_exit_bars_nothing(agency):
    gone, agreed = hire(agency), hire(agency)
    leave.leave_agency(actor=gone)
    dismiss(agency, agreed, by_agreement=True)
    for user in (gone, agreed):
        ok(ask(user, agency), 201)
    assert [r["history"][0]["reason"] for r in received(agency)] == ["SelfLeave"] * 2


def test_a_period_from_the_agencys_files_is_history_too(agency):
    user, long_ago = UserFactory(), db.now() - timedelta(days=900)
    dates = {"listed_from": long_ago, "listed_until": long_ago, "ended_on": long_ago.date()}
    Card.objects.create(company=agency, phone=user.phone, listed_reason="ExcludedByAgency", **dates)
    asked(agency, user)
    assert [each["reason"] for each in received(agency)[0]["history"]] == ["ExcludedByAgency"]


def test_ten_may_be_open_and_asking_cannot_be_looped(lower):
    user, agencies = UserFactory(), AgencyFactory.create_batch(11, head=UserFactory())
    first, *_rest = [asked(each, user) for each in agencies[:10]]
    assert refused(ask(user, agencies[10])) == (409, "IDENTITY_TOO_MANY_JOIN_REQUESTS")

    for _repeat in range(2):
        ok(Api(user).call("DELETE", f"me/join-requests/{first.id}"), 204)
    withdraw_request(actor=user, request_id=ok(ask(user, agencies[10]), 201)["id"])
    lower("JOIN_REQUESTS_PER_USER", 11)
    assert refused(ask(user, agencies[0])) == (429, "TOO_MANY_REQUESTS")


def test_a_request_expires_at_its_moment_with_or_without_the_timers(agency):
    first, second = asked(agency), asked(agency)
    assert first.expires_at - first.created_at == timedelta(days=14)
    JoinRequest.objects.update(expires_at=Now())

    assert received(agency, status="Pending") == []
    assert len(received(agency, status="Expired")) == 2
    assert refused(answer(agency, second, "approve")) == NOT_PENDING
    ok(ask(first.user, agency), 201)
    assert expire_requests() == 1
    assert expire_requests() == 0
    assert sorted(JoinRequest.objects.values_list("status", flat=True)) == [
        "Expired",
        "Expired",
        "Pending",
    ]


def test_a_flood_tells_each_manager_once_an_hour(agency, head, pipeline):
    north, south = add_office(agency, "North"), add_office(agency, "South")
    admin, boss, _other = (
        office_manager(agency),
        office_head(agency, north),
        office_head(agency, south),
    )
    for _ in range(3):
        asked(agency, office=north)
        pipeline.drain()
    asked(AgencyFactory(head=head))
    asked(agency)
    pipeline.drain()

    told = Notification.objects.filter(kind="join_requested").order_by("created_at")
    assert {each.recipient_id for each in told} == {head.id, admin.id, boss.id}
    first, *later = (each.created_at for each in told.filter(recipient_id=head.id))
    assert [at - first for at in later] == [timedelta(hours=1), timedelta(hours=2)]
    shown = [each["text"] for each in Api(boss).results("me/notifications")]
    assert shown.count(f"There are new requests to join {agency}.") == 1


def test_the_agency_sees_a_new_name_and_number_only_while_the_request_is_open(agency, operator):
    user = (request := asked(agency, full_name="First")).user
    accounts.change_profile(actor=user, full_name="Second")
    accounts.change_phone(actor=operator, user_id=user.id, phone="+79991110001")
    ok(answer(agency, request, "decline"))
    accounts.change_profile(actor=user, full_name="Third")
    accounts.change_phone(actor=operator, user_id=user.id, phone="+79991110002")

    assert [(r["fullName"], r["phone"]) for r in received(agency)] == [("Second", "+79991110001")]
    assert "Third" not in Api(agency.head).get(f"companies/{agency.id}/audit-log").text
    assert Api(UserFactory(phone="+79991110001")).results("me/join-requests") == []


def test_joining_otherwise_a_block_and_the_agencys_closing_end_a_request(agency, operator):
    joiner, blocked, last = asked(agency), asked(agency), asked(agency)
    hire(agency, joiner.user)
    accounts.block_user(actor=operator, user_id=blocked.user_id)
    assert [r["id"] for r in received(agency, status="Pending")] == [str(last.id)]

    companies.suspend_company(actor=operator, company_id=agency.id)
    closing.close_company(actor=operator, company_id=agency.id)

    assert set(JoinRequest.objects.values_list("status", flat=True)) == {"Closed"}
    assert not JoinLink.objects.exists()


def test_a_restore_closes_the_requests_and_stops_the_links_until_it_is_confirmed(agency, head):
    user = asked(agency).user
    with db.worker_transaction():
        end_bearers(db.now())
        await_confirmation(db.now(), db.now())
    head.refresh_from_db(), user.refresh_from_db()
    assert received(agency)[0]["status"] == "Closed"
    assert refused(ask(user, agency)) == (409, "IDENTITY_RESTORE_UNCONFIRMED")
    confirm_restore(actor=head, company_id=agency.id)
    ok(ask(user, agency), 201)


def test_the_head_of_an_office_answers_for_their_own_office_only(agency, head):
    north, south = add_office(agency, "North"), add_office(agency, "South")
    boss, southerner = office_head(agency, north), hire(agency, card={"office": "South"})
    leave.leave_agency(actor=southerner)
    link = ok(Api(boss).post(f"companies/{agency.id}/join-links"), 201)
    assert link["officeId"] == str(north.id)
    unposted, foreign = asked(agency), asked(agency, southerner, north)
    own = asked(agency, office=north)

    assert [(r["id"], r["history"]) for r in received(agency, boss)] == [
        (str(own.id), []),
        (str(foreign.id), []),
    ]
    assert answer(agency, unposted, "approve", by=boss).status_code == 404
    for how in ("approve", "decline"):
        assert refused(answer(agency, foreign, how, by=boss)) == (409, "CONCURRENCY_CONFLICT")
    assert answer(agency, own, "approve", {"card": {"office": "South"}}, boss).status_code == 400
    assert ok(answer(agency, own, "approve", by=boss))["card"]["office"] == "North"
    assert len(log_of(agency, boss)) == 3

    transfer(agency, own.user, south)
    assert [r["id"] for r in received(agency, boss)] == [str(foreign.id)]
    assert len(log_of(agency, boss)) == 1


def test_an_office_with_a_link_is_not_closed_and_a_merge_takes_its_links_along(agency, head):
    north, south = add_office(agency, "North"), add_office(agency, "South")
    request = asked(agency, office=north)
    assert "join link" in offices.obstacle_to_closing(north)
    offices.merge_offices(actor=head, company_id=agency.id, office_id=north.id, into_id=south.id)
    join_links.revoke_link(actor=head, company_id=agency.id, link_id=south.join_links.get().id)
    assert "A request" in offices.obstacle_to_closing(south)
    assert ok(answer(agency, request, "approve"))["card"]["office"] == "South"


def test_requests_are_in_the_export_and_go_with_an_erasure(agency):
    user = asked(agency, full_name="Quokka").user
    [exported] = ok(Api(user).get("me/data"))["joinRequests"]
    assert (exported["companyName"], exported["status"]) == (agency.name, "Pending")

    erase_user(actor=user, user_id=user.id)

    assert received(agency) == []
    assert log_of(agency) == ["—, —, asked to join."]


def test_a_stranger_who_asks_and_is_erased_takes_only_the_logs_export_along(agency, head):
    hire(agency)
    team, draft, user = exported(agency), uploaded(agency, "+79991112233"), asked(agency).user
    entries = AuditEntry.objects.filter(company=agency).values_list("id", flat=True)
    Export.objects.filter(id=exported(agency).id).update(row_ids=list(map(str, entries)))

    erase_user(actor=user, user_id=user.id)

    assert Export.objects.get() == team
    assert StaffImport.objects.get() == draft


def test_the_approved_name_stays_until_a_mistake_or_an_erasure(agency, head, operator):
    first, second = asked(agency, full_name="Quokka"), asked(agency, full_name="Wombat")
    ok(answer(agency, first, "approve"))
    Tab(signed_in(head), url("approve_request", agency.id, second.id)).send()
    accounts.change_profile(actor=first.user, full_name="Anna Director")
    assert first.user.cards.get().full_name == "Quokka"

    for request in (first, second):
        dismiss(agency, request.user)
    write_card(agency, first.user, is_mistake=True)
    erase_user(actor=operator, user_id=second.user_id)

    assert "Quokka" not in str([received(agency), log_of(agency)])
    assert FormOutcome.objects.get().messages == []


def test_leaving_first_hides_no_pause_and_no_termination_and_the_cards_reason_counts(agency):
    paused, doomed, corrected = (hire(agency) for _ in range(3))
    pause(agency, paused)
    schedule(agency, doomed)
    for user in (paused, doomed, corrected):
        leave.leave_agency(actor=user)
    write_card(agency, corrected, end_reason="ExcludedByAgency")

    assert [ask(user, agency).status_code for user in (paused, doomed, corrected)] == [
        201,
        201,
        409,
    ]
    marks = [
        (p["wasPaused"], p["wasToBeTerminated"]) for r in received(agency) for p in r["history"]
    ]
    assert marks == [(False, True), (True, False)]
