"""A date that is not one is an error on every page, and the lists agree about the future."""

from datetime import UTC, date, datetime, timedelta

import pytest
from django import forms
from django.core.files.uploadedfile import SimpleUploadedFile
from django.utils import timezone

from memberships.backoffice.base.components import url
from memberships.importing import history_file
from memberships.lib import zones
from memberships.models import Card, Company, Pause
from tests.support.api import Api, refused
from tests.support.factories import dismiss, hire, membership_of, pause, write_card
from tests.support.forms import Tab
from tests.support.import_pages import HEADER, previewed
from tests.support.isolation import fingerprint
from tests.support.pages import every_page, furnished
from tests.support.sign_in import signed_in
from tests.support.wording import home_figures


def in_days(days):
    return timezone.localdate(timezone=Company(time_zone="Europe/Moscow").zone) + timedelta(days)


def card_page(office, agency, agent):
    return Tab(office, url("card", agency.id, membership_of(agent, agency).card.id))


def test_every_date_field_is_text_and_refuses_half_a_date(pipeline):
    world, tried = furnished("Marker"), set()
    pipeline.drain()
    client, pages = signed_in(world.agency.head), every_page(world)
    before = fingerprint()
    for name, address in pages.items():
        page = client.get(address)
        assert b'type="date' not in page.getvalue(), name
        context = getattr(page, "context_data", None) or {}
        form = context.get("form") or context.get("filter_form")
        for field in form or ():
            if isinstance(field.field, forms.DateField):
                for typed in ("28.12", "31.02.2027"):
                    send = client.post if "form" in context else client.get
                    answer = send(address, {field.name: typed, "when": "later"}).context_data
                    errors = (answer.get("form") or answer["filter_form"]).errors
                    assert "31.12.2026" in errors[field.name][0], (name, field.name)
                tried.add(name)

    assert tried >= {"team", "card", "pause", "change_pause", "terminate", "audit_log", "statement"}
    assert fingerprint() == before


@pytest.mark.parametrize(
    ("typed", "hour"), [("28.12.2099", 0), ("28.12.2099 9:00", 9), ("28 Dec 2099, 09:00", 9)]
)
def test_a_pause_may_end_on_a_date_alone(office, agency, agent, typed, hour):
    tab = Tab(office, url("pause", agency.id, agent.id))
    tab.press(until=typed), tab.press()
    assert Pause.objects.get().until == datetime(2099, 12, 28, hour, tzinfo=agency.zone)


def test_a_termination_needs_its_time(office, agency, agent):
    tab = Tab(office, url("terminate", agency.id, membership_of(agent, agency).id))
    assert "real date and a time" in tab.press(when="later", effective_at="28.12.2099")


def test_a_pauses_end_is_changed_on_its_page(office, agency, agent):
    pause(agency, agent, until=datetime(2099, 1, 1, 6, tzinfo=UTC))
    assert (
        url("change_pause", agency.id, agent.id)
        in office.get(url("pause", agency.id, agent.id)).text
    )
    tab = Tab(office, url("change_pause", agency.id, agent.id))
    assert tab.values["until"] == "01.01.2099 09:00"

    assert "Check the year." in tab.press(until="05.01.2099")
    assert "The pause now ends on 5 Jan 2099, 00:00." in tab.press()
    Tab(office, url("change_pause", agency.id, agent.id)).press(until="")

    assert Pause.objects.values_list("until", "version").get() == (None, 3)


def test_a_date_that_another_manager_changed_is_kept(office, agency, agent):
    write_card(agency, agent, started_on=date(2020, 2, 1))
    tab = card_page(office, agency, agent)
    write_card(agency, agent, started_on=date(2021, 3, 1))
    assert "it was “01.02.2020”, and is now “01.03.2021”" in tab.press(note="Юг")
    tab.press()
    assert Card.objects.values_list("started_on", "note").get() == (date(2021, 3, 1), "Юг")


def test_a_far_first_day_or_a_last_day_to_come_is_refused_however_it_is_entered(
    office, agency, head, agent
):
    far, invitations = in_days(368), f"companies/{agency.id}/agent-invitations"
    dismiss(agency, gone := hire(agency))

    assert "a year ahead" in card_page(office, agency, agent).press(started_on=far)
    assert "after today" in card_page(office, agency, gone).press(ended_on=in_days(1))
    assert "a year ahead" in previewed(agency, f"{HEADER};89990001001;{far};;").text
    carried = {"phone": "+79990001001", "card": {"startedOn": far}}
    assert refused(Api(head).post(invitations, carried)) == (400, "VALIDATION_FAILED")
    assert "saved" in card_page(office, agency, gone).press(ended_on=in_days(0))


def test_a_far_date_that_is_stored_does_not_keep_the_card_from_being_saved(office, agency, agent):
    Card.objects.update(started_on=date(2062, 1, 1))
    assert "saved" in card_page(office, agency, agent).press(note="Юг")


def test_team_and_home_agree_about_someone_who_has_yet_to_start(office, agency, agent):
    write_card(agency, hire(agency, full_name="Будущий"), started_on=in_days(1))

    def listed(**filters):
        return [
            str(row)
            for row in office.get(url("team", agency.id), filters).context["cl"].result_list
        ]

    assert home_figures(office.get(url("home", agency.id))) == [1, 1, 0]
    assert listed(status="Active") == listed(on=in_days(0)) == [agent.full_name]
    assert listed(status="Starting") == ["Будущий"]
    assert "Starts on" in office.get(url("team", agency.id)).text


@pytest.mark.parametrize("language", ["en", "ru"])
def test_the_teams_export_says_who_is_paused_and_its_date_and_can_be_read_back(
    agency, head, agent, language
):
    pause(agency, agent)
    client, today = signed_in(head, headers={"Accept-Language": language}), in_days(0)

    file = client.get(url("team", agency.id, export="csv", on=today))

    content = file.getvalue()
    [_headings, row] = [line.split(";") for line in content.decode().splitlines()]
    assert row[2] == {"en": "Paused", "ru": "На паузе"}[language]
    assert row[-3] == f"{today:%d.%m.%Y}"
    assert file.filename.endswith(f" {today}.csv")
    [period] = history_file.read(SimpleUploadedFile("a", content), agency.zone).periods
    assert period.left_at is None


def test_russias_zones_come_first_by_offset_and_no_file_of_the_system_is_one(office, agency):
    form = office.get(url("settings", agency.id)).context["form"]
    (_russia, ours), (_elsewhere, others) = form.fields["time_zone"].choices
    offsets = [int(label.rpartition("+")[2]) for _zone, label in ours]

    assert ours[1] == ("Europe/Moscow", "Moscow, UTC+3")
    assert offsets == sorted(offsets)
    assert "localtime" not in {*dict(others), *zones.known()}
    assert zones.label("Asia/Kolkata") == "Asia/Kolkata, UTC+5:30"
