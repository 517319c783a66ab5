"""While the gate is shut, every request gets 503."""

import logging
from collections.abc import Callable

from django.core.exceptions import ImproperlyConfigured
from django.http import HttpRequest, HttpResponse

from memberships.auth.authentication import identify_early
from memberships.errors import Unavailable
from outbox.second_record import NotReadyError
from pin_identity import gate
from pin_identity.middleware import failures

logger = logging.getLogger(__name__)


def refuse_unless_ready(
    get_response: Callable[[HttpRequest], HttpResponse],
) -> Callable[[HttpRequest], HttpResponse]:
    def guarded(request: HttpRequest) -> HttpResponse:
        try:
            if not ((is_open := gate.is_open()) and identify_early(request, is_open)):
                gate.check()
        except (ImproperlyConfigured, NotReadyError) as error:
            logger.error("%s", error)
            return failures.answer(request, Unavailable())
        return get_response(request)

    return guarded
