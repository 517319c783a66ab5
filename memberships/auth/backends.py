from typing import Any

from django.contrib.auth.backends import AllowAllUsersModelBackend
from django.core.exceptions import PermissionDenied

SESSION_BACKEND = "django.contrib.auth.backends.ModelBackend"
"""It loads no blocked user."""


class PasswordBackend(AllowAllUsersModelBackend):
    """It lets a blocked person's right password through, so that they can be told the truth."""

    def authenticate(self, request: Any, *args: Any, **credentials: Any) -> Any:
        user: Any = super().authenticate(request, *args, **credentials)
        if user is None:
            raise PermissionDenied  # Or the next backend would hash the password again.
        return user
