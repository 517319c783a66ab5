"""Every list, figure and export agrees with a plain list of who was where on each day."""

import random
from collections import Counter
from dataclasses import dataclass, field
from datetime import date, datetime, time, timedelta

import pytest
from django.db.models import F
from django.utils import timezone

from memberships.backoffice.base.components import url
from memberships.errors import ValidationFailed
from memberships.importing.draft import sheets_of
from memberships.models import Card, Decision, Membership, Posting
from memberships.operations import cards, leave, staff
from memberships.queries import snapshots
from tests.support import factories as make
from tests.support import servers
from tests.support.api import Api, ok
from tests.support.sign_in import signed_in
from tests.support.wording import home_figures

DAY = timedelta(days=1)
OFFICES = ["Север", "Юг"]
REASONS = ["", "Переезд", "Конкурент"]


@dataclass
class Period:
    name: str
    first: date
    offices: list = field(default_factory=list)
    """Each with the day from which it counts."""
    last: date | None = None
    is_scheduled: bool = False
    reason: str = ""
    card_id: object = None
    user: object = None
    ended_on: date | None = None
    """The day on which an exit that can still be undone was made."""

    def office_on(self, day):
        return next((name for since, name in reversed(self.offices) if since <= day), "")

    def counts_on(self, day):
        return self.first <= day <= (self.last or date.max)

    @property
    def works(self):
        return self.last is None or self.is_scheduled


class Story:
    """It takes real steps, and lets days pass by moving all that is stored into the past."""

    def __init__(self, seed):
        self.chance, self.periods = random.Random(seed), []
        self.agency = make.AgencyFactory(time_zone=_zone_near_noon())
        self.offices = {name: make.add_office(self.agency, name) for name in OFFICES}
        self.boss = make.office_head(self.agency, self.offices["Север"])
        self.today = timezone.localdate(timezone=self.agency.zone)
        self.by_head = {"actor": self.agency.head, "company_id": self.agency.id}

    def tell(self):
        steps = [self.add, self.add, self.sign_in, self.transfer, self.transfer, self.correct]
        steps += [self.end, self.end, self.undo, self.rejoin, self.days_pass, self.days_pass]
        for step in [self.add] * 4 + self.chance.choices(steps, k=60):
            step()
        for period in [each for each in self.periods if each.works and each.user][:2]:
            days = self.chance.randint(1, 20)
            period.last, period.is_scheduled = self.today + days * DAY, True
            make.give_notice(self.agency, period.user, days)

    def pick(self, condition):
        return self.chance.choice([each for each in self.periods if condition(each)] or [None])

    def add(self):
        name, office = f"Сотрудник {len(self.periods):02}", self.chance.choice([*OFFICES, ""])
        period = Period(name, self.today - self.chance.randint(0, 120) * DAY)
        period.offices = [(date.min, office)] if office else []
        fields = {"full_name": name, "office": office, "started_on": period.first}
        if self.chance.random() < 0.5:
            period.user = make.hire(self.agency, card=fields)
            period.card_id = make.membership_of(period.user, self.agency).card.id
        else:
            phone = f"+7996000{len(self.periods):04}"
            period.card_id = make.employee(self.agency, phone=phone, **fields).id
        self.periods.append(period)

    def sign_in(self):
        if period := self.pick(lambda each: each.works and not each.user):
            period.user = make.sign_in_as(self.agency, Card.objects.get(id=period.card_id))

    def transfer(self):
        if period := self.pick(lambda each: each.works):
            office = self.chance.choice([*OFFICES, *OFFICES, ""])
            cards.change_card(**self.by_head, card_id=period.card_id, office=office)
            if office or period.offices:
                period.offices.append((self.today if period.offices else date.min, office))

    def correct(self):
        period = self.pick(lambda each: True)
        first = period.first - self.chance.randint(1, 60) * DAY
        earlier = [p for p in self.periods if p.name == period.name and p.first < period.first]
        if any(first <= each.last for each in earlier):
            with pytest.raises(ValidationFailed, match="overlaps"):
                cards.change_card(**self.by_head, card_id=period.card_id, started_on=first)
        else:
            cards.change_card(**self.by_head, card_id=period.card_id, started_on=first)
            period.first = first

    def end(self):
        if not (period := self.pick(lambda each: each.works)):
            return
        period.last, period.ended_on = self.today, self.today
        period.reason = self.chance.choice(REASONS)
        if not period.user:
            staff.end_card(**self.by_head, card_id=period.card_id, left_because=period.reason)
        elif period.reason:
            make.dismiss(self.agency, period.user, left_because=period.reason)
        else:
            leave.leave_agency(actor=period.user, company_id=self.agency.id)
            period.ended_on = None

    def undo(self):
        if period := self.pick(lambda p: p.ended_on and self.today - p.ended_on < 29 * DAY):
            if period.user:
                make.bring_back(self.agency, period.user)
            else:
                staff.reopen_card(**self.by_head, card_id=period.card_id)
            period.last, period.ended_on, period.reason = None, None, ""

    def rejoin(self):
        latest = {each.name: each for each in self.periods}.values()
        if last := self.pick(lambda p: p in latest and p.user and p.last and p.last < self.today):
            office, last.ended_on = self.chance.choice(OFFICES), None
            make.hire(self.agency, last.user, card={"office": office})
            period = Period(last.name, self.today, [(date.min, office)], user=last.user)
            period.card_id = make.membership_of(last.user, self.agency).card.id
            self.periods.append(period)

    def days_pass(self):
        gone = self.chance.randint(1, 25) * DAY
        moments = {
            Card: "started_on ended_on listed_from listed_until transferred_at taken_at ended_at",
            Membership: "joined_at left_at created_at updated_at",
            Posting: "since until",
            Decision: "made_at",
        }
        with servers.triggers_off():
            for model, names in moments.items():
                model.objects.update(**{name: F(name) - gone for name in names.split()})
        for each in self.periods:
            each.first, each.last = each.first - gone, each.last and each.last - gone
            each.ended_on = each.ended_on and each.ended_on - gone
            each.offices = [(max(d, date.min + gone) - gone, name) for d, name in each.offices]

    def on(self, day, office):
        found = [(p.name, p.office_on(day)) for p in self.periods if p.counts_on(day)]
        return sorted(pair for pair in found if office in (None, pair[1]))

    def joined(self, first, last, office):
        """Where they began, even if they were transferred that same day."""
        found = (each for each in self.periods if first <= each.first <= last)
        return [each for each in found if office in (None, each.office_on(date.min))]

    def left(self, first, last, office):
        found = (each for each in self.periods if each.last and first <= each.last <= last)
        return [each for each in found if office in (None, each.office_on(each.last))]


def _zone_near_noon():
    """So that no midnight falls within the test, and the agency's day is seldom that of UTC."""
    return f"Etc/GMT{timezone.now().hour - 12:+}"


@pytest.fixture(params=[1, 2, 3])
def story(request):
    (told := Story(request.param)).tell()
    return told


def test_any_history_reads_the_same_everywhere(story):
    assert snapshots.violations() == []
    north = story.offices["Север"]
    views = [(story.agency.head, None), (story.agency.head, north), (story.boss, None)]
    turning = [day for p in story.periods for day in (p.first, p.last, *dict(p.offices)) if day]
    days = story.chance.sample([day for day in turning if day.year > 2000], 3)
    for manager, chosen in views:
        office = "Север" if chosen or manager == story.boss else None
        for day in [story.today, story.today + 10 * DAY, *days, *(day - DAY for day in days[:2])]:
            check_a_day(story, manager, chosen, day, story.on(day, office))
        for first, last in [sorted(days[:2]), (story.today - 400 * DAY, story.today + 30 * DAY)]:
            check_a_span(story, manager, chosen, office, first, last)
        check_home(story, manager, chosen, office)


def team(story, manager, chosen, **filters):
    query = {**filters, **({"office": chosen.id} if chosen else {})}
    return signed_in(manager).get(url("team", story.agency.id), query)


def check_a_day(story, manager, chosen, day, right):
    page = team(story, manager, chosen, on=day).context["cl"].result_list
    assert sorted((card.full_name, card.office_name) for card in page) == right

    file = team(story, manager, chosen, on=day, export="csv").getvalue()
    [sheet] = sheets_of(file, is_pasted=False)
    assert sorted((row[0], row[7]) for _number, row in sheet.rows[1:]) == right

    query = {"on": day, **({"officeId": chosen.id} if chosen else {})}
    listed = Api(manager).results(f"companies/{story.agency.id}/cards", **query)
    assert sorted((card["fullName"], card["office"]) for card in listed) == right


def check_a_span(story, manager, chosen, office, first, last):
    joined, left = story.joined(first, last, office), story.left(first, last, office)
    sizes = [len(story.on(first + n * DAY, office)) for n in range((last - first).days + 1)]
    old_enough = [each for each in joined if story.today - each.first >= 90 * DAY]
    early = [each for each in old_enough if each.last and each.last - each.first < 90 * DAY]
    query = {"from": first, "until": last, **({"officeId": chosen.id} if chosen else {})}

    figures = ok(Api(manager).get(f"companies/{story.agency.id}/turnover", query))

    mean = sum(sizes) / len(sizes)
    assert {each["name"]: each["count"] for each in figures.pop("reasons")} == Counter(
        each.reason for each in left if each.reason
    )
    assert figures == {
        "joined": len(joined),
        "left": len(left),
        "meanHeadcount": pytest.approx(mean),
        "turnover": pytest.approx(len(left) / mean if mean else 0),
        "lostWithin90Days": {"of": len(old_enough), "left": len(early)},
    }
    for what, right in [("joined", joined), ("left", left)]:
        page = team(story, manager, chosen, **{f"{what}_from": first, f"{what}_to": last})
        assert {card.id for card in page.context["cl"].result_list} == {p.card_id for p in right}


def check_home(story, manager, chosen, office):
    query = {"office": chosen.id} if chosen else {}
    home = signed_in(manager).get(url("home", story.agency.id), query)
    working = [p for p in story.periods if p.works and office in (None, p.office_on(story.today))]
    lately = [f(story.today - 29 * DAY, story.today, office) for f in (story.joined, story.left)]

    assert home_figures(home) == [len(each) for each in (working, *lately)]


def test_each_figure_of_a_report_is_right_and_opens_the_people_whom_it_counts(story):
    first, last = story.today - 200 * DAY, story.today + 30 * DAY
    client = signed_in(story.agency.head)
    report = client.get(url("reports", story.agency.id, since=first, until=last)).context["view"]

    def behind(link):
        rows = client.get(link.url).context["cl"].result_list if hasattr(link, "url") else []
        return {card.id for card in rows}

    rows = [(None, report.total), *((None, row) for _month, row in report.periods)]
    rows += [(name if name in OFFICES else "", row) for name, row in report.offices]
    assert len(rows) > 10
    assert (report.periods[0][1].of.first, report.periods[-1][1].of.last) == (first, last)
    for office, row in rows:
        since, until = row.of.first, row.of.last
        joined, left = story.joined(since, until, office), story.left(since, until, office)
        days = [since + n * DAY for n in range((until - since).days + 1)]
        brief = [each for each in left if each.last - each.first < 90 * DAY]
        old = [each for each in joined if story.today - each.first >= 90 * DAY]
        early = [each for each in old if each.last and each.last - each.first < 90 * DAY]
        silent = [each for each in left if not each.reason]
        assert row.of.person_days == sum(len(story.on(day, office)) for day in days)
        assert row.of.days_stayed == sum((each.last - each.first).days for each in left)
        for count, link, right in [
            (row.of.joined, row.joined(), joined),
            (row.of.left, row.left(), left),
            (row.of.lost_early, row.lost_early(), early),
            (row.of.by_stay["Brief"], row.leavers(len(brief), stay="Brief"), brief),
            (row.of.by_reason[""], row.leavers(len(silent), because="—"), silent),
        ]:
            assert (count, behind(link)) == (len(right), {each.card_id for each in right})


def test_someone_who_has_moved_away_is_seen_by_name_only(agency, two):
    yesterday = timezone.localdate(timezone=agency.zone) - DAY
    for agent, to in [(two.northerner, two.south), (two.southerner, two.north)]:
        make.write_card(agency, agent, started_on=yesterday, personnel_number="777", note="Тайна")
        make.transfer(agency, agent, to)
    office, phone = signed_in(two.north_head), two.northerner.phone

    def shown(**filters):
        return office.get(url("team", agency.id), {"on": yesterday, **filters})

    [card] = Api(two.north_head).results(f"companies/{agency.id}/cards", on=yesterday)
    assert {name: value for name, value in card.items() if value and name != "id"} == {
        "fullName": "Северов Иван",
        "office": "Север",
        "officeId": str(two.north.id),
        "byNameOnly": True,
    }
    for text in (shown().text, shown(export="csv").getvalue().decode()):
        assert "Северов Иван" in text
        assert not [each for each in ("Южин", "Юг", "777", phone[-2:] + "<") if f">{each}" in text]
        assert f"{phone[-4:-2]}-{phone[-2:]}" not in text
    assert len(shown(q="северов").context["cl"].result_list) == 1
    for probe in ({"q": phone}, {"q": "777"}, {"personnel_number": "777"}, {"status": "Active"}):
        assert shown(**probe).context["cl"].result_list == []


def test_a_past_day_is_sorted_and_searched_by_that_days_offices(agency, two, office):
    yesterday = timezone.localdate(timezone=agency.zone) - DAY
    for agent, to in [(two.northerner, two.south), (two.southerner, two.north)]:
        make.write_card(agency, agent, started_on=yesterday)
        make.transfer(agency, agent, to)

    def names(**filters):
        page = office.get(url("team", agency.id), filters)
        return [card.full_name for card in page.context["cl"].result_list]

    assert (names(o=2), names(o=2, on=yesterday)) == (
        ["Южин Пётр", "Северов Иван"],
        ["Северов Иван", "Южин Пётр"],
    )
    assert (names(q="юг"), names(q="юг", on=yesterday)) == (["Северов Иван"], ["Южин Пётр"])


def test_an_exit_at_midnight_counts_on_the_day_that_it_shows(agency, office):
    day = timezone.localdate(timezone=agency.zone) + 3 * DAY
    midnight = datetime.combine(day, time.min, agency.zone)
    make.dismiss(agency, make.hire(agency), effective_at=midnight)

    pages = (office.get(url("team", agency.id), {"on": each}) for each in (day, day + DAY))

    assert [len(page.context["cl"].result_list) for page in pages] == [1, 0]
