"""The language of the pages is in a cookie, which follows the language saved in the profile."""

from django.conf import settings
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.utils import translation
from django.utils.translation import gettext as _
from django.views.i18n import set_language

from memberships.models import User
from memberships.operations import accounts

_JUST_PICKED, _JUST_PICKED_SECONDS = "language_picked", 3600


def pick(request: HttpRequest, user: User | None) -> HttpResponse:
    """Switch the language of the pages, and for a signed-in user also of their SMS and e-mail."""
    response, language = set_language(request), request.POST.get("language", "")
    if user is None:
        response.set_cookie(_JUST_PICKED, "1", _JUST_PICKED_SECONDS, httponly=True, samesite="Lax")
    elif language in dict(settings.LANGUAGES):
        accounts.change_profile(actor=user, language=language)
    return response


def follow_saved(request: HttpRequest, response: HttpResponse, user: User) -> HttpResponse:
    """Switch to the user's saved language at a sign-in, unless this device has just picked one."""
    if user.has_chosen_language and _JUST_PICKED not in request.COOKIES:
        _use(response, user.language)
    return response


def saved_in_own_language(request: HttpRequest, user: User, address: str) -> HttpResponse:
    """Redirect with a success message after a profile is saved, in the language that it now has."""
    with translation.override(user.language):
        messages.success(request, _("Your details are saved."))
    return _use(redirect(address), user.language)


def _use(response: HttpResponse, language: str) -> HttpResponse:
    response.set_cookie(settings.LANGUAGE_COOKIE_NAME, language, settings.LANGUAGE_COOKIE_AGE)
    return response
