"""Adding a webhook, and seeing what it is sent."""

from consumers.webhooks import operations
from consumers.webhooks.sender import Sender
from tests.support.pipeline import MEMBERSHIPS
from tests.support.waiting import until


def hook(agency, program, path="/", maker=None):
    address = f"http://{program.address}{path}"
    return operations.add(
        actor=maker or agency.head, company_id=agency.id, url=address, wanted=[MEMBERSHIPS]
    )


def send_all(pipeline):
    pipeline.drain()
    sender = Sender()
    until(lambda: not sender.step() and sender.is_idle, pause=0.01)


def heard(program, path="/"):
    return [
        (b["data"]["AgentUserId"], b["data"]["Status"]) for p, b, _ in program.requests if p == path
    ]
