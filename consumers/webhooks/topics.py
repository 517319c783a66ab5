from memberships.contracts import AccessChanged, NoticeRaised, UserChanged
from outbox.contract import contracts

TEST = "pin.webhook.test"


def offered(*, to_agency: bool) -> list[str]:
    """An agency hears only about itself, so never of a user's other doings."""
    closed = (UserChanged, AccessChanged, NoticeRaised) if to_agency else ()
    return [topic for topic, contract in contracts().items() if contract not in closed]
