from datetime import timedelta

import pytest
from django.core.management import call_command
from django.db import transaction

from memberships.models import Membership, User
from outbox import db, log
from tests.support.api import Api, ok, refused
from tests.support.factories import dismiss, hire, membership_of
from tests.support.pipeline import MEMBERSHIPS


def every_page(api, path, **query):
    pages = [ok(api.get(path, query))]
    while pages[-1]["next"]:
        pages.append(ok(api.get(pages[-1]["next"])))
    return pages


def test_pages_neither_skip_nor_repeat_when_rows_tie(agency, head, tmp_path):
    (file := tmp_path / "a.csv").write_text(
        "phone,joined\n" + "".join(f"+7999123450{n},2024-01-01\n" for n in range(7))
    )
    call_command("import_memberships", file, f"--company={agency.id}", no_input=True)

    pages = every_page(Api(head), f"companies/{agency.id}/agents", limit=3)

    assert [len(page["results"]) for page in pages] == [3, 3, 1]
    assert len({row["id"] for page in pages for row in page["results"]}) == 7


@pytest.mark.parametrize(
    "search", ["алена", "АЛЁН прим", "8 (999) 123-45-67", "+7999123", "123-45", "8999123"]
)
def test_the_roster_is_searched_by_name_or_phone(agency, head, agent, search):
    wanted = hire(agency, full_name="Примерова Алёна", phone="+79991234567")
    found = Api(head).results(f"companies/{agency.id}/agents", search=search)
    assert [row["agentUserId"] for row in found] == [str(wanted.id)]


def test_a_search_is_text_and_not_a_pattern(agency, head, agent):
    assert Api(head).results(f"companies/{agency.id}/agents", search="%") == []


def test_memberships_are_scanned_without_parallel_workers_however_cheap(agent):
    with transaction.atomic():
        for setting in [
            "parallel_setup_cost",
            "parallel_tuple_cost",
            "min_parallel_table_scan_size",
        ]:
            db.query(f"SET LOCAL {setting} = 0")
        db.query("SET LOCAL cpu_tuple_cost = 100")  # or a small, analysed table is not worth it
        assert "Parallel" in User.objects.explain()
        assert "Parallel" not in Membership.objects.explain()


def test_as_of_follows_half_open_periods(agency, head, agent):
    left, tick = dismiss(agency, agent), timedelta(microseconds=1)
    moments = [left.joined_at - tick, left.joined_at, left.left_at - tick, left.left_at]

    rosters = [
        Api(head).results(f"companies/{agency.id}/agents?asOf={at.isoformat()}") for at in moments
    ]

    assert [len(roster) for roster in rosters] == [0, 1, 1, 0]


def test_colleagues_show_names_and_no_phones(agency, head, agent):
    path = f"companies/{agency.id}/colleagues"
    assert Api(agent).results(path, search=head.full_name) == [
        {"id": str(head.id), "fullName": head.full_name}
    ]
    assert Api(agent).results(path, search=head.phone) == []


def test_the_audit_log_is_filtered_and_worded(agency, head, agent):
    dismiss(agency, agent, note="Late")
    dismiss(agency, hire(agency))

    [entry] = Api(head).results(
        f"companies/{agency.id}/audit-log", actorId=head.id, subjectId=agent.id
    )

    assert entry["text"] == f"{head} terminated {agent}. Note: Late"
    assert entry["action"] == "membership.terminated"
    assert entry["subject"]["fullName"] == agent.full_name


@pytest.fixture
def service(capsys):
    call_command("service_credential", "issue", "billing")
    return Api(token=capsys.readouterr().out.strip())


def test_a_snapshot_and_the_feed_after_it_give_the_present(agency, agent, service, pipeline):
    others = [hire(agency) for _ in range(3)]
    pipeline.drain()
    first = ok(service.get("memberships/snapshot", {"limit": 2}))
    for user in (agent, *others[:2]):
        dismiss(agency, user)
    hire(agency, agent)
    pipeline.drain()

    pages = [first, *every_page(service, first["next"])]
    feed = every_page(service, "events", after=pages[-1]["position"], topic=MEMBERSHIPS, limit=2)

    seen = [row for page in pages for row in page["results"]]
    seen += [event["payload"] for page in feed for event in page["results"]]
    state = {
        row["MembershipId"]: row["Status"] for row in sorted(seen, key=lambda row: row["Version"])
    }
    assert state == {str(m.id): m.status for m in Membership.objects.all()}
    assert sorted(state.values()) == ["Active"] * 2 + ["Left"] * 3
    assert feed[-1]["results"][-1]["payload"]["MembershipId"] == str(
        membership_of(agent, agency).id
    )
    assert service.results("events", after=feed[-1]["position"]) == []


def test_a_position_older_than_retention_is_a_clear_error(agent, service, pipeline, settings):
    pipeline.drain()
    settings.PIN_OUTBOX_RETENTION = timedelta(0)
    log.prune()

    assert refused(service.get("events", {"after": 1})) == (410, "FEED_CURSOR_EXPIRED")
    assert service.results("events", after=log.head()) == []


def test_a_revoked_credential_stops_working(service):
    ok(service.get("events"))
    call_command("service_credential", "revoke", "billing")
    assert refused(service.get("events")) == (401, "NOT_AUTHENTICATED")


def test_the_next_page_has_the_public_address(agency, head, settings):
    settings.PIN_PUBLIC_URL = "https://testserver:8443"
    following = Api(head).get(f"companies/{agency.id}/audit-log", {"limit": 1}).json()["next"]
    assert following.startswith("https://testserver:8443/api/v1/")
