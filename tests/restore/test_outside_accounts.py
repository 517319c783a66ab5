"""After a recovery, every account that had to be closed is asked for again."""

from memberships.models import Pause
from memberships.operations.pause import pause_access
from tests.support import factories as make
from tests.support.restore import recover
from tests.support.systems import add_account, add_system, by_head, findings, tick


def test_an_exit_and_a_cut_off_count_again_and_a_lost_tick_does_not(backup, agency):
    system, people = (
        add_system(agency),
        {name: make.hire(agency) for name in ("gone", "cut", "here")},
    )
    for login, user in people.items():
        add_account(agency, system, login, user.cards.get())
    backup.take()
    make.dismiss(agency, people["gone"]), tick(agency, "gone")
    pause_access(**by_head(agency), user_id=people["cut"].id, cut_off=True)

    backup.restore()
    recover()

    assert findings(agency) == {"gone": "Former", "cut": "Former", "here": "InUse"}
    assert Pause.objects.get().is_cut_off
