"""What a recovery does about webhooks."""

from uuid import UUID

from django.db.models import QuerySet
from django.db.models.functions import Now

from consumers.webhooks import operations
from consumers.webhooks.models import Endpoint
from memberships import access, audit
from memberships import queries as identity
from memberships.operations.shared.atomic import operation


def stop_all() -> None:
    """An agency's wait for its head, and the platform's for an operator."""
    Endpoint.objects.update(is_stopped=True)


def delete_again(endpoint_id: UUID) -> None:
    for endpoint in Endpoint.objects.filter(id=endpoint_id):
        operations.remove(endpoint, None)


def void_secret(endpoint_id: UUID) -> None:
    """It keeps its events until it has a new one and is switched on. Its owners are told."""
    for endpoint in (stored := Endpoint.objects.filter(id=endpoint_id)):
        stored.update(sealed_secret="", sealed_old_secret="")
        operations.switch_off(endpoint, "WebhookSecretLost")


def disown_all() -> None:
    """For a copy, whose receivers are the original's."""
    Endpoint.objects.update(switched_off_at=Now(), sealed_secret="", sealed_old_secret="")


def stopped_of_platform() -> QuerySet[Endpoint]:
    stopped = Endpoint.objects.filter(company_id=None, is_stopped=True, expired_at=None)
    return stopped.exclude(access.is_revoked_key("created_by"))


@operation()
def resume(*, endpoint_id: UUID) -> None:
    """Whoever has the server's shell vouches for one of the platform's."""
    endpoint = identity.one_locked(stopped_of_platform().filter(id=endpoint_id))
    endpoint.is_stopped = False
    endpoint.save(update_fields=["is_stopped"])
    operations.write_entry(audit.Action.WEBHOOK_ON, None, endpoint)
