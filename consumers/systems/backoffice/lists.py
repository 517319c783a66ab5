"""The pages for uploading a system's list of users.

A list whose columns are already known skips the second step, in which a manager checks them.
"""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import cached_property
from typing import Any

from django import forms
from django.core.exceptions import ValidationError
from django.shortcuts import redirect
from django.utils import timezone
from django.utils.text import Truncator
from django.utils.translation import gettext_lazy as _

from consumers.systems import queries
from consumers.systems.backoffice.systems import SystemPage
from consumers.systems.comparison import Comparison, compare
from consumers.systems.models import Draft
from consumers.systems.operations import checks
from consumers.systems.user_lists import LIMITS, ROLES, UserList
from memberships.backoffice.base.components import Link, url
from memberships.backoffice.base.forms import Form
from memberships.errors import Refusal
from memberships.spreadsheets import cells
from memberships.spreadsheets.choices import Column


class ListForm(Form):
    file = forms.FileField(
        label=_("A file: Excel, ODS or CSV"), required=False, allow_empty_file=True
    )
    text = forms.CharField(
        label=_("Or paste the logins, one to a line"),
        required=False,
        widget=forms.Textarea({"rows": 5}),
    )

    def clean(self) -> dict[str, Any]:
        data = super().clean()
        file, text = data.get("file"), data.get("text", "")
        if bool(file) == bool(text):
            raise ValidationError(_("Choose a file or paste a list, and not both."))
        return {"content": file.read(LIMITS.file_bytes + 1) if file else text.encode()}


class _ListPage(SystemPage):
    claims_token = True  # So that no lock is held while the file is read.

    def outcome(self, found: Comparison) -> Any:
        former = queries.former(self.request.rights).filter(system=self.target).count()
        counts = {
            "name": self.target,
            "active": found.active,
            "closed": found.closed,
            "former": former,
        }
        return (
            _(
                "“%(name)s” is checked. Active accounts: %(active)d. Former staff have: "
                "%(former)d. Newly confirmed as closed: %(closed)d."
            )
            % counts
        )


class BringList(_ListPage):
    title, submit, form_class = _("The list of users"), _("Upload and compare"), ListForm

    def obstacle(self) -> Any:
        return _("PIN reads this system's list itself.") if self.target.is_connected else None

    def intro(self) -> list[Any]:
        return [
            _(
                "Export the whole list of users from that system, as it is today. Phones, e-mail "
                "addresses or personnel numbers let PIN find whose each account is."
            ),
            _("An account that the list lacks, or marks as not active, counts as closed."),
        ]

    def buttons(self) -> list[Link]:
        system = self.target
        waiting = Link(_("Look at the last list"), url("check_users", system.company_id, system.id))
        return [waiting] if Draft.objects.filter(system=system).exists() else []

    def act(self, content: bytes) -> Any:
        listed = UserList.of(content, self.target.columns)
        is_plain = listed.key in self.target.columns or len(listed.layout.headings) == 1
        if is_plain and not listed.layout.doubt:
            found = checks.check_system(**self.ids, listed=listed, users=listed.users())
            if found:
                return self.outcome(found)
        checks.keep_draft(**self.ids, content=content)
        return redirect(url("check_users", self.target.company_id, self.target.id))


class CheckList(_ListPage):
    title, submit = _("The columns of the list"), _("Check the accounts")

    @cached_property
    def draft(self) -> Draft | None:
        return Draft.objects.filter(system=self.target).first()

    def read(self, chosen: Mapping[str, Any]) -> UserList:
        assert self.draft
        columns = {int(name.removeprefix("column_")): role for name, role in chosen.items()}
        return UserList.of(bytes(self.draft.content), self.target.columns, columns)

    @cached_property
    def guessed(self) -> UserList:
        return self.read({})

    def obstacle(self) -> Any:
        return None if self.draft else _("This list is no longer kept. Bring it again.")

    def revision(self) -> object:
        return self.draft and self.draft.created_at

    def intro(self) -> list[Any]:
        found = self.guessed.layout
        said = [
            _("Rows: %d. Check what each column holds. PIN remembers it for the next list.")
            % len(found.body)
        ]
        said += [_("The sheet “%s” is read.") % found.sheet.name] if found.sheet.name else []
        return [*said, *filter(None, [found.doubt])]

    def get_initial(self) -> dict[str, Any]:
        found = self.guessed.layout
        shown = (at for at in range(len(found.headings)) if at in found.roles or found.sample(at))
        return {f"column_{at}": found.roles.get(at, Column.SKIP.value) for at in shown}

    def get_form(self, form_class: Any = None) -> Any:
        form, found = super().get_form(), self.guessed.layout
        for name in form.initial:
            at = int(name.removeprefix("column_"))
            examples = [*dict.fromkeys(map(cells.as_typed, found.sample(at)))][:3]
            form.fields[name] = forms.ChoiceField(
                label=Truncator(found.name_of(at)).chars(60),
                help_text=Truncator(", ".join(examples)).chars(80),
                choices=ROLES.items(),
            )
        return form

    def warnings(self, chosen: Mapping[str, Any]) -> Iterator[Any]:
        with suppress(Refusal):  # Submitting the form shows why the list cannot be read.
            found = compare(self.target, self.read(chosen).users(), timezone.now())
            if found.is_doubtful:
                yield (
                    _(
                        "By this list, most of the accounts that were active (%d) are gone. They "
                        "will count as closed. Go on only if it is this system's whole list."
                    )
                    % found.missing
                )

    def act(self, **chosen: str) -> Any:
        listed = self.read(chosen)
        found = checks.check_system(**self.ids, listed=listed, users=listed.users(), is_whole=True)
        assert found
        return self.outcome(found)
