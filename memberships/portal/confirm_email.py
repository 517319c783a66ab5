"""The page that confirms an e-mail address. It needs a POST, as mail scanners open every link."""

from uuid import UUID

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_http_methods

from memberships.auth import emails
from memberships.errors import Refusal


@never_cache
@require_http_methods(["GET", "HEAD", "POST"])
def confirm_email(request: HttpRequest, user_id: UUID, token: str) -> HttpResponse:
    try:
        if request.method == "POST":
            emails.confirm(user_id=user_id, token=token)
        user = emails.owner(user_id, token)
    except Refusal as refusal:
        return render(request, "pin/failure.html", {"message": refusal}, status=refusal.status)
    context = {"email": user.email, "is_confirmed": user.email_confirmed}
    return render(request, "portal/confirm_email.html", context)
