from typing import Any

from django.contrib.auth.backends import AllowAllUsersModelBackend
from django.core.exceptions import PermissionDenied

SESSION_BACKEND = "django.contrib.auth.backends.ModelBackend"
"""The backend that loads a session's user. It never loads a blocked one."""


class PasswordBackend(AllowAllUsersModelBackend):
    """Accepts a blocked user's correct password, so that they can be told that they are blocked."""

    def authenticate(self, request: Any, *args: Any, **credentials: Any) -> Any:
        user: Any = super().authenticate(request, *args, **credentials)
        if user is None:
            raise PermissionDenied  # Otherwise the next backend would hash the password again.
        return user
