"""The manual's reader of the feed, run as it is printed there."""

import re
from datetime import timedelta
from functools import partial

import msgspec

from memberships.auth.credentials import issue_credential
from memberships.models import Pause, User
from memberships.operations import accounts, leave, managers, terminate
from memberships.operations.handover import Handover
from memberships.operations.pause import expire_pauses
from outbox import db, log
from outbox.contract import contracts
from outbox.publisher import Publisher
from tests.support.api import Api, ok
from tests.support.factories import (
    UserFactory,
    bring_back,
    dismiss,
    hire,
    open_deal,
    pause,
    promote,
    reach_the_moment,
    resume,
    schedule,
)
from tests.support.jobs import run_due_exits
from tests.support.processes import ROOT

AGENT, HEAD = {"agent"}, {"agency_head"}


def manuals_reader():
    [code] = re.findall(r"```python\n(.*?)```", (ROOT / "docs/integrating.md").read_text(), re.S)
    exec(code, defined := {})
    return defined["Rights"]


def test_the_manuals_reader_agrees_with_the_check(processes, agency, head, operator, settings):
    start = partial(manuals_reader(), f"{processes.serve().url}/api/v1", issue_credential(name="a"))
    early, asleep, publisher, user = start(), start(), Publisher(), UserFactory()
    asleep.catch_up()
    by_head = {"actor": head, "company_id": agency.id}

    def hold_up():
        schedule(agency, user), open_deal(agency, user), reach_the_moment()
        run_due_exits()

    def let_the_pause_end():
        Pause.objects.filter(status="Paused").update(until=db.now())
        expire_pauses()

    def carry_out():
        schedule(agency, user, handover=Handover(head.id)), reach_the_moment()
        run_due_exits()

    changes = [
        (partial(hire, agency, user), AGENT),
        (partial(pause, agency, user), set()),
        (partial(resume, agency, user), AGENT),
        (partial(pause, agency, user, until=db.now() + timedelta(days=1)), set()),
        (let_the_pause_end, AGENT),
        (partial(promote, agency, user), AGENT | HEAD),
        (partial(managers.remove_manager, **by_head, user_id=user.id), AGENT),
        (partial(accounts.block_user, actor=operator, user_id=user.id), set()),
        (partial(accounts.unblock_user, actor=operator, user_id=user.id), AGENT),
        (partial(leave.leave_agency, actor=user), set()),
        (partial(hire, agency, user), AGENT),
        (partial(dismiss, agency, user), set()),
        (partial(bring_back, agency, user), AGENT),
        (hold_up, set()),
        (partial(terminate.cancel_termination, **by_head, agent_user_id=user.id), AGENT),
        (carry_out, set()),
    ]
    for number, (change, roles) in enumerate(changes):
        change()
        late = start()
        late.catch_up()  # Its snapshot is ahead of the feed, whose older events then follow.
        publisher.publish()
        for reader in (early, late):
            reader.catch_up()
            assert reader.roles(str(user.id), str(agency.id)) == roles, number
            assert reader.roles(str(head.id), str(agency.id)) == HEAD
        api = Api(User.objects.get(id=user.id))
        for permission, role in [
            ("chessboard.book", "agent"),
            ("identity.users.view", "agency_head"),
        ]:
            answer = api.get("access/check", {"permission": permission, "companyId": agency.id})
            denied = 403 if User.objects.get(id=user.id).is_active else 401
            assert answer.status_code == (204 if role in roles else denied), number

    hire(agency, user), publisher.publish()
    settings.PIN_OUTBOX_RETENTION, settings.PIN_CONSUMERS = timedelta(0), []
    assert log.prune()
    asleep.catch_up()
    assert asleep.roles(str(user.id), str(agency.id)) == AGENT


def test_the_access_snapshot_is_paged(agency, head, agent, operator):
    pause(agency, agent)
    api, address, users = Api(operator), "access/snapshot?limit=2", {}
    while address:
        page = ok(api.get(address))
        users, address = users | {each["UserId"]: each for each in page["results"]}, page["next"]

    assert users.keys() == {str(each.id) for each in (head, agent, operator)}
    assert (users[str(agent.id)]["Roles"], users[str(agent.id)]["WithheldIn"]) == (
        [],
        [str(agency.id)],
    )
    assert [held["Role"] for held in users[str(head.id)]["Roles"]] == ["agency_head"]


def test_the_manual_names_what_each_topics_version_belongs_to():
    rows = re.findall(
        r"^\| (`pin\..*?) \| .*? \| `(\w+)` \|", (ROOT / "docs/events.md").read_text(), re.M
    )
    named = {topic: field for topics, field in rows for topic in re.findall(r"`(.+?)`", topics)}
    assert named == {
        topic: next(
            f.encode_name for f in msgspec.structs.fields(event) if f.name == event.aggregate_field
        )
        for topic, event in contracts().items()
    }
