from rest_framework import serializers
from rest_framework.response import Response

from memberships import errors
from memberships.api.base import ApiViewSet, Data, endpoint
from memberships.api.fields import Input, Output, Phone, Text
from memberships.auth import clients, codes, passwords, tokens
from memberships.auth.permissions import ANYONE


class CodeOrder(Input):
    phone = Phone()


class _Proof(CodeOrder):
    otp = Text(
        max_length=32,
        allow_blank=True,
        required=False,
        help_text="The authenticator's code or a recovery code, from someone who has enrolled.",
    )


class CodeProof(_Proof):
    code = Text(max_length=16)


class PasswordProof(_Proof):
    password = Text(max_length=256, trim_whitespace=False)


class Refresh(Input):
    refresh = Text(max_length=2048)


class Tokens(Output):
    access = serializers.CharField()
    refresh = serializers.CharField()


_REFUSED = [errors.InvalidCredentials, errors.SecondFactorRequired, errors.TooManyRequests]


class SignInViewSet(ApiViewSet):
    @endpoint({200: Tokens}, needs=ANYONE, body=PasswordProof, refusals=_REFUSED)
    def token(self, body: Data) -> Response:
        """Sign in with a password."""
        return Response(tokens.issue(passwords.check_password(self.request._request, **body)))

    @endpoint({202: None}, needs=ANYONE, body=CodeOrder, refusals=[errors.TooManyRequests])
    def code(self, body: Data) -> Response:
        """Send a one-time code by SMS.

        The answer is the same whether or not the number has an account.
        """
        codes.send_code(**body, client=clients.client_of(self.request))
        return Response(status=202)

    @endpoint({200: Tokens}, needs=ANYONE, body=CodeProof, refusals=_REFUSED)
    def confirm_code(self, body: Data) -> Response:
        """Sign in with a one-time code.

        A new number becomes an Investor. A platform operator cannot sign in this way.
        """
        user = codes.confirm_code(**body, client=clients.client_of(self.request))
        return Response(tokens.issue(user))

    @endpoint({200: Tokens}, needs=ANYONE, body=Refresh, refusals=[errors.NotAuthenticated])
    def refresh(self, body: Data) -> Response:
        """Exchange a refresh token, which works once, for a new pair."""
        return Response(tokens.rotate(body["refresh"]))

    @endpoint({204: None}, needs=ANYONE, body=Refresh, refusals=[errors.NotAuthenticated])
    def sign_out(self, body: Data) -> Response:
        """End a sign-in: its refresh token and its access tokens stop working."""
        tokens.revoke(body["refresh"])
        return Response(status=204)
