import re
from uuid import UUID

import pytest
from django.core.management import CommandError, call_command

from consumers import integrity
from consumers.crm.models import RosterEntry
from consumers.notifications.models import Notification
from memberships.importing import platform_files, platform_import
from memberships.management.commands import import_platform as command
from memberships.models import Company, Membership, User
from memberships.operations import companies, erase, managers
from memberships.operations.terminate import terminate_membership
from outbox.models import Message
from outbox.publisher import Publisher
from tests.support.factories import OperatorFactory, UserFactory, roles_of
from tests.support.restore import recover
from tests.support.servers import copy_database

ONE, TWO, HEAD, AGENT, GONE, ADMIN, M1, M2, M3 = (UUID(int=n) for n in range(1, 10))
FILES = {
    "companies": f"""id,name,type,status,time_zone
{ONE},Первое,Agency,Active,Asia/Omsk
{TWO},Второе,Broker,Suspended,""",
    "users": f"""id,phone,full_name,type,email
{HEAD},+79990001001,Глава,Employee,head@example.com
{AGENT},89990001002,Агент,Agent,
{GONE},+79990001003,Ушедший,Investor,
{ADMIN},+79990001004,,Employee,""",
    "managers": f"""company_id,user_id,role
{ONE},{HEAD},agency_head
{ONE},{ADMIN},agency_admin""",
    "memberships": f"""id,agent_user_id,company_id,joined_at,left_at,leave_reason
{M1},{AGENT},{ONE},2023-01-01T09:00:00Z,,
{M2},{AGENT},{TWO},2022-01-01T09:00:00+03:00,,
{M3},{GONE},{ONE},2020-01-01T09:00:00Z,2021-01-01T09:00:00Z,SelfLeave""",
}


@pytest.fixture
def run(tmp_path):
    def run(option="--no-input", **more):
        for name, text in FILES.items():
            (tmp_path / f"{name}.csv").write_text(f"{text}\n{more.get(name, '')}")
        call_command("import_platform", tmp_path, option)

    return run


def test_it_keeps_every_id_and_tells_nobody(run, pipeline):
    run("--dry-run")
    assert not Company.objects.exists()

    run()
    pipeline.drain()

    assert dict(Company.objects.values_list("id", "status")) == {ONE: "Active", TWO: "Suspended"}
    assert set(Membership.objects.values_list("id", "card__full_name")) == {
        (M1, "Агент"),
        (M2, "Агент"),
        (M3, "Ушедший"),
    }
    assert User.objects.get(id=AGENT).company_id == TWO
    assert roles_of(User.objects.get(id=HEAD)) == {("agency_head", "Organization", ONE)}
    assert RosterEntry.objects.count() == 3
    assert Notification.objects.count() == 0
    assert all("Backfill" in message.headers for message in Message.objects.all())
    assert not any(integrity.check())


def test_it_reports_every_error_at_once_and_imports_nothing(run, capsys):
    other, ids = UserFactory(phone="+79990001004"), [UUID(int=n) for n in range(20, 26)]

    with pytest.raises(CommandError, match="Errors: 8"):
        run(
            companies=f"{ONE},Третье,Firm,Active,",
            users=f"{ids[0]},8 999 000 10 01,Двойник,Agent,",
            managers=f"{ONE},{ids[1]},agency_head",
            memberships=f"{ids[2]},{AGENT},{ONE},2024-01-01T09:00:00Z,,\n"
            f"{ids[3]},{GONE},{TWO},2024-01-01T09:00:00Z,,\n"
            f"{ids[4]},{GONE},{TWO},2019-01-01 09:00,,",
        )

    told = capsys.readouterr().err
    for cause in (
        "companies.csv, row 4: Row 2 has the same id.",
        "“Firm” is not one of",
        "users.csv, row 6: Row 2 has the same phone.",
        f"belongs to the user {other.id}",
        "is not in users.csv",
        f"row 5: This period overlaps the membership {M1}",
        "row 6: An Active membership needs an Agent",
        "row 7: joined_at:",
    ):
        assert cause in told
    assert Company.objects.count() == 0
    assert User.objects.count() == 1


def test_it_goes_on_after_an_interruption(run, monkeypatch):
    def interrupt():
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(platform_import, "PEOPLE_AT_ONCE", 1)
        patch.setattr(platform_import, "analyse", interrupt)
        with pytest.raises(KeyboardInterrupt):
            run()
    assert User.objects.count() == 1

    run()

    assert User.objects.count() == 4
    assert Membership.objects.count() == 3


def test_running_it_again_undoes_nothing_that_was_done_since(run, capsys):
    run()
    operator = OperatorFactory()
    companies.reactivate_company(actor=operator, company_id=TWO)
    managers.remove_manager(actor=operator, company_id=ONE, user_id=ADMIN)
    erase.erase_user(actor=operator, user_id=GONE)
    events = Message.objects.count()

    run()

    assert Message.objects.count() == events
    assert Company.objects.get(id=TWO).status == "Active"
    with pytest.raises(CommandError, match="Errors: 1"):
        run(managers=f"{ONE},{GONE},agency_admin")
    assert "managers.csv, row 4: This user has been erased" in capsys.readouterr().err


@pytest.mark.parametrize("null", ["NULL", "\\N"])
@pytest.mark.parametrize("moment", ["2023-01-01 09:00:00+03", "2023-01-01 09:00:00.0000000 +03:00"])
def test_it_takes_a_databases_export_as_its_tool_writes_it(run, capsys, null, moment):
    new, period = UUID(int=20), UUID(int=21)
    run(
        users=f"{new},+79990001009,{null},Agent,{null}",
        memberships=f"{period},{new},{ONE},{moment},{null},{null}",
    )
    joined = Membership.objects.get(id=period)
    assert joined.agent_user.full_name == ""
    assert joined.status == "Active"
    assert joined.joined_at.hour == 6
    assert "Cells that say NULL, and are read as empty: 4" in capsys.readouterr().out


def test_an_active_agency_with_no_head_is_refused(run, capsys):
    with pytest.raises(CommandError, match="Errors: 1"):
        run(companies=f"{UUID(int=20)},Третье,Agency,Active,")
    assert "companies.csv, row 4: It is Active and has no agency_head." in capsys.readouterr().err


def test_ids_that_are_not_uuids_become_external_ids_and_a_second_run_agrees(
    tmp_path, settings, capsys
):
    settings.PIN_OIDC_ISSUER = "https://issuer.example"
    mirrored = UserFactory()
    User.objects.filter(id=mirrored.id).update(external_id="2")
    files = {
        "companies": "id,name,type,status,time_zone\n1,Дом,Agency,Active,",
        "users": "id,phone,full_name,type,email,subject\n1,+79990001001,А,Employee,,auth0|1\n"
        f"2,{mirrored.phone},Б,Agent,,\n3,+79990001003,В,Agent,,",
        "managers": "company_id,user_id,role\n1,1,agency_head",
        "memberships": "id,agent_user_id,company_id,joined_at,left_at,leave_reason\n"
        "1,2,1,2023-01-01T09:00:00Z,,\n2,3,1,2023-01-01T09:00:00Z,,",
    }

    def run(**more):
        for name, text in files.items():
            (tmp_path / f"{name}.csv").write_text(f"{text}\n{more.get(name, '')}")
        call_command("import_platform", tmp_path, "--no-input")

    run()
    events = Message.objects.count()
    run()

    head, company = User.objects.get(external_id="1"), Company.objects.get(external_id="1")
    assert Message.objects.count() == events
    assert User.objects.count() == 3
    assert str(head.id) == "93233d20-2a2d-552f-9444-eb7d13ec70f2"
    assert head.link.subject == "auth0|1"
    assert roles_of(mirrored) == {("agent", "Organization", company.id)}
    with pytest.raises(CommandError, match="Errors: 3"):
        run(
            users="4,+79990001004,Г,Agent,,auth0|1\n3,+79990001005,Д,Agent,,",
            managers="1,9,agency_head",
        )
    told = capsys.readouterr().err
    for cause in ("Row 2 has the same subject.", "Row 4 has the same id.", "9 is not in users.csv"):
        assert cause in told

    files["users"] += "auth0|3"
    run()
    assert "since their users are already stored: 1." in capsys.readouterr().out
    User.objects.filter(id=head.id).update(external_id="another")
    with pytest.raises(CommandError, match="Errors: 1"):
        run()
    assert f"row 2: This id was that of {head.id}" in capsys.readouterr().err


def test_a_file_that_is_all_wrong_is_given_up(run, monkeypatch):
    for module in (platform_files, command):
        monkeypatch.setattr(module, "MOST_ERRORS", 2)
    with pytest.raises(CommandError, match="Errors: 3, and no more were looked for"):
        run(users="x\n" * 100)


@pytest.mark.parametrize(
    ("change", "error"),
    [
        ("terminated", "memberships.csv.*later decision"),
        ("removed", "managers.csv.*later decision"),
        ("suspended", None),
    ],
)
def test_repeating_it_after_a_restore_undoes_nothing(run, postgres, capsys, change, error):
    operator, publisher = OperatorFactory(), Publisher()
    publisher.publish(), copy_database(postgres, "pin", "backup"), run()
    if change == "terminated":
        terminate_membership(actor=operator, company_id=ONE, agent_user_id=AGENT)
    elif change == "removed":
        managers.remove_manager(actor=operator, company_id=ONE, user_id=ADMIN)
    else:
        companies.suspend_company(actor=operator, company_id=ONE)
    publisher.publish(), copy_database(postgres, "backup", "pin"), recover()

    if error:
        with pytest.raises(CommandError, match="Errors: 1"):
            run()
        assert re.search(error, "".join(capsys.readouterr()))
    else:
        run()
        assert Company.objects.get(id=ONE).status == "Suspended"
