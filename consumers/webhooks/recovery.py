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
    """Stop every webhook until a head confirms an agency's, or an operator the platform's."""
    Endpoint.objects.update(is_stopped=True)


def delete_again(endpoint_id: UUID) -> None:
    for endpoint in Endpoint.objects.filter(id=endpoint_id):
        operations.remove(endpoint, None)


def void_secret(endpoint_id: UUID) -> None:
    """Discard the endpoint's secret, switch it off, and tell its owners.

    Its events are kept until it has a new secret and is switched on again.
    """
    for endpoint in (stored := Endpoint.objects.filter(id=endpoint_id)):
        stored.update(sealed_secret="", sealed_old_secret="")
        operations.switch_off(endpoint, "WebhookSecretLost")


def disown_all() -> None:
    """Switch off every webhook and discard its secret, in a copy of an installation.

    The copy must not call the receivers, which belong to the original.
    """
    Endpoint.objects.update(switched_off_at=Now(), sealed_secret="", sealed_old_secret="")


def stopped_of_platform() -> QuerySet[Endpoint]:
    stopped = Endpoint.objects.filter(company_id=None, is_stopped=True, expired_at=None)
    return stopped.exclude(access.is_revoked_key("created_by"))


@operation()
def resume(*, endpoint_id: UUID) -> None:
    """Resume one of the platform's stopped webhooks.

    There is no actor: whoever has a shell on the server is trusted to vouch for it.
    """
    endpoint = identity.one_locked(stopped_of_platform().filter(id=endpoint_id))
    endpoint.is_stopped = False
    endpoint.save(update_fields=["is_stopped"])
    operations.write_entry(audit.Action.WEBHOOK_ON, None, endpoint)
