"""Reports: turnover, early losses, how long people stay and why they leave."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import date
from decimal import Decimal
from typing import Any

from django.http import FileResponse
from django.utils import formats, timezone
from django.utils.translation import gettext_lazy as _

from memberships import queries
from memberships.access import VIEW_OFFICE
from memberships.backoffice.base import exporting, office_fields
from memberships.backoffice.base.components import Chart, Panel
from memberships.backoffice.base.dates import PaperDateField
from memberships.backoffice.base.forms import Form
from memberships.backoffice.base.pages import Page
from memberships.backoffice.figures import DAYS_IN_A_MONTH, Linked, in_office
from memberships.lib import reasons
from memberships.lib.formats import NOTHING, day
from memberships.queries import Figures, Stay
from memberships.spreadsheets.writing import FORMATS, Cell, write
from memberships.vocabulary import ExitGround

_REASONS_IN_A_TABLE, _REASONS_IN_A_CHART = 4, 12
_NO_GROUND, _NO_REASON = _("Not known how"), _("No reason given")

Rows = list[tuple[Any, Linked]]
Columns = dict[Any, Callable[[Linked], Any]]


@dataclass(frozen=True)
class Topic:
    title: Any
    method: Any
    charts: Sequence[Chart]
    tables: Sequence[Panel]


class SpanFilter(Form):
    """The report's date range. It defaults to this month and the eleven before it."""

    since = PaperDateField(_("From"))
    until = PaperDateField(_("Until"))
    ranges = (("since", "until"),)

    def clean(self) -> Any:
        data = self.cleaned_data
        if not self.errors:
            last = data["until"] = data["until"] or timezone.localdate()
            year, month = divmod(last.year * 12 + last.month - 12, 12)
            data["since"] = data["since"] or date(year, month + 1, 1)
        return super().clean()


class Reports(Page):
    needs, title = VIEW_OFFICE, _("Turnover")
    template_name = "backoffice/reports.html"

    def load(self) -> None:
        self.filter = SpanFilter(self.request.GET)
        office_fields.add_filter(self.filter, self.request.rights)
        if self.filter.is_valid():
            self._count(**self.filter.cleaned_data)

    def _count(self, since: date, until: date, office: Any = None) -> None:
        agency, rights = self.request.agency, self.request.rights.within(office)
        span = queries.Turnover(rights, agency.zone, since, until)
        where, name = in_office(office) if office else {}, "Y" if span.is_by_year else "M y"
        self.total = Linked(span.total(), agency.id, where)
        self.by_period = _("By year") if span.is_by_year else _("By month")
        self.period = _("Year") if span.is_by_year else _("Month")
        self.periods: Rows = [
            (formats.date_format(each.first, name), Linked(each, agency.id, where))
            for each in span.by_period()
        ]
        self.offices: Rows = []
        if "office" in self.filter.fields and not office:
            found = span.by_office()
            names: dict[Any, Any] = dict(queries.offices(rights).values_list("id", "name"))
            self.offices = [
                (label, Linked(found[id_], agency.id, in_office(id_)))
                for id_, label in (names | {None: _("No office")}).items()
                if id_ in found
            ]
        for field_name, value in [("since", since), ("until", until)]:
            field = self.filter.fields[field_name]
            field.widget.attrs["placeholder"] = field.prepare_value(value)

    def get(self, request: Any, *args: Any, **kwargs: Any) -> Any:
        if (file_format := request.GET.get("export")) in FORMATS and self.filter.is_valid():
            name = exporting.file_name(
                request, self.title, f"{self.total.of.first} {self.total.of.last}"
            )
            file = write(file_format, *self._sheet())
            return FileResponse(file, as_attachment=True, filename=f"{name}.{file_format}")
        return super().get(request, *args, **kwargs)

    def get_context_data(self, **kwargs: Any) -> dict[str, Any]:
        if self.filter.is_valid():
            total = self.total
            kwargs["exports"] = exporting.links(self.request)
            kwargs["topics"] = [self._turnover(), self._early_loss(), self._stays(), self._why()]
            kwargs["figures"] = [
                (_("Joined the team"), total.joined()),
                (_("Left the team"), total.left()),
                (_("Turnover"), total.turnover()),
                (_("Lost within 90 days"), total.early_loss()),
                (_("Mean stay"), total.mean_stay()),
            ]
        return super().get_context_data(filter_form=self.filter, **kwargs)

    def _turnover(self) -> Topic:
        span = {"first": day(self.total.of.first), "last": day(self.total.of.last)}
        method = _(
            "Those whose last day was from %(first)s to %(last)s, divided by the mean of the daily "
            "headcounts. A scheduled exit counts on its day. Each month and each office is counted "
            "in the same way, so a month's figure is about a twelfth of a year's."
        )
        columns: Columns = {
            _("Joined the team"): Linked.joined,
            _("Left the team"): Linked.left,
            _("Mean headcount"): Linked.headcount,
            _("Turnover"): Linked.turnover,
        }
        charts = self._charts(lambda each: each.turnover, Linked.turnover)
        return Topic(_("Turnover"), method % span, charts, self._tables(columns))

    def _early_loss(self) -> Topic:
        method = _(
            "Of those who joined in that time, and at least 90 days ago, the share whose last day "
            "came less than 90 days after their first."
        )
        columns: Columns = {
            _("Joined at least 90 days ago"): lambda row: row.of.old_enough,
            _("Of them, lost"): Linked.lost_early,
            _("Lost within 90 days"): Linked.early_loss,
        }
        charts = self._charts(
            lambda each: each.lost_early / (each.old_enough or 1), Linked.early_loss
        )
        return Topic(_("Lost within 90 days"), method, charts, self._tables(columns))

    def _stays(self) -> Topic:
        method = _("From the first day to the last, of those who left in that time.")
        counts = self.total.of.by_stay
        stays = [each for each in Stay if each != Stay.UNKNOWN or counts[each]]
        columns: Columns = {each.label: _leavers("by_stay", each, stay=each) for each in stays}
        sizes = [counts[each] for each in stays]
        means = self._charts(lambda each: each.mean_stay or 0, Linked.mean_stay)[0]
        charts = [
            replace(means, title=_("Mean stay")),
            self._shares(_("How many stayed so long"), columns, sizes),
        ]
        tables = self._tables(columns | {_("Mean stay"): Linked.mean_stay})
        return Topic(_("How long people stay"), method, charts, tables)

    def _why(self) -> Topic:
        method = _("As their cards say, of those who left in that time.")
        total = self.total.of
        grounds: Columns = {
            each.label: _leavers("by_ground", each, reason=each) for each in ExitGround
        }
        sizes = [total.by_ground[each] for each in ExitGround]
        if unknown := total.by_ground[""]:
            grounds[_NO_GROUND], sizes = (
                _leavers("by_ground", "", reason=NOTHING),
                [*sizes, unknown],
            )
        named = [reason for reason, _count in total.reasons[:_REASONS_IN_A_CHART]]
        named += [""] * bool(total.by_reason[""])
        because: Columns = {
            _reason_in_words(each): _leavers("by_reason", each, because=each or NOTHING)
            for each in named
        }
        charts = [self._shares(_("How they left"), grounds, sizes)]
        charts += [
            self._shares(_("Why they left"), because, [total.by_reason[each] for each in named])
        ] * bool(named)
        commonest = dict(list(because.items())[:_REASONS_IN_A_TABLE])
        return Topic(_("Why people leave"), method, charts, self._tables(grounds | commonest))

    def _charts(
        self, size: Callable[[Figures], float], shown: Callable[[Linked], Any]
    ) -> list[Chart]:
        def bars(rows: Rows) -> list[tuple[object, float, object]]:
            return [(label, size(row.of), shown(row)) for label, row in rows]

        by_office = [Chart(_("By office"), bars(self.offices))] if self.offices else []
        return [Chart(self.by_period, bars(self.periods), is_upright=True), *by_office]

    def _shares(self, title: Any, columns: Columns, sizes: list[int]) -> Chart:
        bars = zip(columns.items(), sizes, strict=True)
        return Chart(title, [(label, size, shown(self.total)) for (label, shown), size in bars])

    def _tables(self, columns: Columns) -> list[Panel]:
        return [
            Panel(
                _("%s, in figures") % title,
                [heading, *columns],
                [[label, *(cell(row) for cell in columns.values())] for label, row in rows],
                is_folded=True,
            )
            for title, heading, rows in [
                (self.by_period, self.period, self.periods),
                (_("By office"), _("Office"), self.offices),
            ]
            if rows
        ]

    def _sheet(self) -> tuple[list[str], Iterator[list[Cell]]]:
        """Return the export's headings and rows.

        There is a row for the total, each month or year, and each office. Every reason for leaving
        has a column.
        """
        named = [*(reason for reason, _count in self.total.of.reasons), ""]
        headings = [_("What is counted"), _("From"), _("Until")]
        headings += [_("Joined the team"), _("Left the team"), _("Mean headcount")]
        headings += [
            _("Turnover, in percent"),
            _("Joined at least 90 days ago"),
            _("Of them, lost"),
        ]
        headings += [_("Mean stay, in months"), *Stay.labels, *ExitGround.labels, _NO_GROUND]

        def line(label: Any, each: Figures) -> list[Cell]:
            months = each.mean_stay and each.mean_stay / DAYS_IN_A_MONTH
            return [
                *(str(label), each.first, each.last, each.joined, each.left),
                *(_rounded(each.mean_headcount), _rounded(100 * each.turnover)),
                *(each.old_enough, each.lost_early, _rounded(months)),
                *(each.by_stay[stay] for stay in Stay),
                *(each.by_ground[ground] for ground in [*ExitGround, ""]),
                *(each.by_reason[reason] for reason in named),
            ]

        rows = [(_("Total"), self.total), *self.periods, *self.offices]
        words = [*map(str, headings), *map(_reason_in_words, named)]
        return words, (line(label, row.of) for label, row in rows)


def _leavers(counter: str, value: str, **which: str) -> Callable[[Linked], Any]:
    """Return a column function that counts a row's leavers with this value, as a link to them."""
    return lambda row: row.leavers(getattr(row.of, counter)[value], **which)


def _reason_in_words(reason: str) -> str:
    return _("“%s”") % reasons.shown(reason) if reason else str(_NO_REASON)


def _rounded(number: float | None) -> Decimal | None:
    return None if number is None else round(Decimal(number), 2)
