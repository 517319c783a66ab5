from django.contrib.auth import password_validation
from django.utils.translation import gettext as _


class MinimumLengthValidator(password_validation.MinimumLengthValidator):
    """A minimum length that ignores spaces, so that a row of them is not a valid password."""

    def validate(self, password: str, user: object = None) -> None:
        super().validate("".join(password.split()))

    def get_error_message(self) -> str:
        message = _("This password is too short. It needs %d characters, not counting spaces.")
        return message % self.min_length
