from django.conf import settings
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.utils import translation
from django.utils.translation import gettext as _

from memberships.models import User


def saved_in_own_language(request: HttpRequest, user: User, address: str) -> HttpResponse:
    """After a change of profile, which may have changed the language of the pages too."""
    with translation.override(user.language):
        messages.success(request, _("Your details are saved."))
    response = redirect(address)
    response.set_cookie(settings.LANGUAGE_COOKIE_NAME, user.language, settings.LANGUAGE_COOKIE_AGE)
    return response
