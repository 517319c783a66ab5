"""Rows that share a phone, a number or a name with someone else."""

import io
from datetime import date, datetime, time, timedelta

import pytest
from django.core.management import CommandError, call_command

from memberships.models import Card, Invitation
from memberships.operations import invite
from tests.support.comparing import HEADER, compared, groups, staff_of
from tests.support.factories import UserFactory, hire, invited
from tests.support.import_pages import outcomes, previewed
from tests.support.saved_files import FYODOR, ZOYA, bad_rows, retyped

NAME, LEFT = "Яшмин Фёдор Львович", "01.03.2021;01.12.2025;"


@pytest.mark.parametrize("her_number", ["", "55"])
def test_a_leavers_phone_has_passed_to_a_newcomer(agency, her_number):
    phone = staff_of(agency, NAME, "9").phone
    lines = f"{NAME};{phone};9;;;{LEFT}\nНовая Зоя;{phone};{her_number};;;02.12.2025;;"
    assert groups(compared(agency, lines)) == {"dismissed": [2], "conflicts": [3]}


def test_a_number_with_another_surname_and_phone_is_a_conflict(agency):
    staff_of(agency, "Иванов А. В.", "10")
    staff_of(agency, "Иванова Елена Сергеевна", "9")
    lines = f"Петров А. В.;{FYODOR};10;;;{LEFT}\nПетрова Елена Сергеевна;{ZOYA};9;;;{LEFT}"
    assert groups(compared(agency, lines)) == {"conflicts": [2, 3]}


def test_a_phone_alone_ticks_nobody_of_another_name_and_renames_no_written_card(agency):
    own, written = staff_of(agency, NAME, ""), hire(agency, card={"full_name": "Кедрова Нина"})
    lines = f"Совсем Другой;{own.phone};;;;{LEFT}\nНовая Зоя;{written.phone};;;;;;"
    assert groups(compared(agency, lines)) == {"dismissed": [2], "conflicts": [3]}
    page = previewed(agency, HEADER + lines).text
    assert "Совсем Другой" in page
    assert " checked>" not in page


def test_someone_who_is_hired_again_under_a_new_number_is_not_ticked(agency):
    staff_of(agency, NAME, "9")
    lines = f"{NAME};;9;;;{LEFT}\n{NAME};;55;;;02.12.2025;;"
    assert groups(compared(agency, lines)) == {"conflicts": [2], "newStaff": [3]}


def test_a_bad_row_that_comes_back_remembers_the_rows_beside_it(agency):
    phone = staff_of(agency, NAME, "").phone
    hire(agency)
    lines = f"{NAME};{phone};;;;01.03.2019;31.02.2021;\n"
    lines += f"{NAME};{phone};;;;;;\nКедрова Нина;{phone};;;;;;"
    (tab := previewed(agency, HEADER + lines)).press()
    assert outcomes() == ["Error", "Unchanged", "Added"]

    tab = previewed(agency, retyped(bad_rows(tab), "31.02.2021", "01.03.2021"))
    assert "absent from the file" not in tab.text
    tab.press()

    assert outcomes() == ["Past"]
    assert Card.objects.get(phone=phone, listed_until=None).full_name == NAME


def test_a_refusal_in_the_small_hours_is_dated_in_the_agencys_zone(agency):
    user, first = UserFactory(), date.today() - timedelta(days=3)  # noqa: DTZ011
    invite.decline_invitation(actor=user, invitation_id=invited(agency, user.phone).id)
    Invitation.objects.update(updated_at=datetime.combine(first, time(1), agency.zone))

    previewed(agency, f"{HEADER}{NAME};{user.phone};;;;{first:%d.%m.%Y};;").press()

    assert Invitation.objects.get().status == "Declined"


def test_a_repeated_row_with_no_number_is_not_said_to_repeat_one(agency):
    page = previewed(agency, HEADER + f"{NAME};;;;;01.03.2021;;\n" * 2).text
    assert "This is the same person as in row 2." in page


def test_a_first_day_that_is_still_to_come_does_not_undo_a_refusal(agency):
    user, soon = UserFactory(), date.today() + timedelta(days=7)  # noqa: DTZ011
    file = f"{HEADER}{NAME};{user.phone};;;;{soon:%d.%m.%Y};;"
    previewed(agency, file).press()
    invite.decline_invitation(actor=user, invitation_id=Invitation.objects.get().id)
    previewed(agency, file).press()
    assert outcomes() == ["Unchanged"]
    assert Invitation.objects.get().status == "Declined"


def test_an_invitation_is_only_its_own_persons(agency):
    for phone, name in (
        (ZOYA, "Новая Зоя"),
        (FYODOR, NAME),
        ("+79995550103", "Кедрова Нина Ивановна"),
    ):
        invited(agency, phone, full_name=name)
    lines = f"Петров Борис;{ZOYA};;;;01.03.2019;01.03.2020;\n{NAME};+79995550109;;;;;;"
    previewed(agency, f"{HEADER}{lines}\nКедрова Н. И.;+79995550103;;;;;;").press()

    assert outcomes() == ["Past", "Conflict", "AlreadyInvited"]
    pending = Invitation.objects.filter(status="Pending").order_by("phone")
    assert [each.full_name for each in pending] == ["Новая Зоя", NAME, "Кедрова Нина Ивановна"]


@pytest.mark.parametrize("again", ["Петрова Анна;;7", "Иванова Анна;;ЗК00-00007", "Иванoва Анна;;"])
def test_a_past_period_is_not_doubled_and_its_person_is_not_invited(agency, again):
    for person in ("Иванова Анна;;7", again):
        previewed(agency, f"{HEADER}{person};;;{LEFT}").press()
    name = Card.objects.get().full_name
    previewed(agency, f"{HEADER}{name};{ZOYA};;;;;;").press()
    assert outcomes() == ["PassedOver"]
    assert Invitation.objects.count() == 0


def test_unticking_the_only_position_invites_nobody(agency):
    previewed(agency, f"{HEADER}{NAME};{FYODOR};;;Менеджер по рекламе;;;", positions=[]).press()
    assert outcomes() == ["Added"]
    assert not Invitation.objects.exists()


def test_the_command_does_not_double_someone_whose_phone_has_changed(agency, tmp_path):
    def run(phone):
        (path := tmp_path / "staff.csv").write_text(
            f"ФИО;Телефон;Принят\n{NAME};{phone};01.03.2019"
        )
        call_command(
            "import_memberships", path, "--company", str(agency.id), "--no-input", stderr=said
        )

    said = io.StringIO()
    run(FYODOR)
    with pytest.raises(CommandError):
        run(ZOYA)
    assert f"already on the card of {NAME}" in said.getvalue()
