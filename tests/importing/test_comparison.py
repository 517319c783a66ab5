"""Next month's list, beside the team."""

from collections import Counter
from collections.abc import Callable
from datetime import date, timedelta
from typing import NamedTuple

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.utils import timezone
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from playwright.sync_api import expect

from memberships.auth import agency_keys
from memberships.backoffice.base.components import url
from memberships.importing import draft
from memberships.importing.draft import sheets_of
from memberships.models import Card, Invitation, Membership, Office, StaffImport, User
from memberships.operations import invite, join
from memberships.operations.offices import change_office
from tests.support import servers
from tests.support.api import Api
from tests.support.browser import PHONE, follow, obstacles, press
from tests.support.comparing import HEADER, compared, groups, staff_of
from tests.support.factories import AgencyFactory, UserFactory, membership_of, office_manager
from tests.support.forms import Tab
from tests.support.import_pages import outcomes, previewed
from tests.support.isolation import fingerprint
from tests.support.jobs import run_next
from tests.support.saved_files import SAVED_AS, bad_rows
from tests.support.sign_in import signed_in


def test_a_key_that_only_reads_gets_every_group_and_nothing_changes(agency, head):
    gone, _absent = staff_of(agency, "Яшмин Фёдор", "0009"), staff_of(agency, "Кедрова Нина", "2")
    moved, same = staff_of(agency, "Липин Илья", "3"), staff_of(agency, "Ольхов Пётр", "4")
    secret = agency_keys.issue(actor=head, company_id=agency.id, name="1C", can_write=False)[1]
    key = Api(token=secret)
    key.get(f"companies/{agency.id}/agents")
    before = fingerprint()

    answer = compared(
        agency,
        "Яшмин Федор;;9;;;01.03.2021;01.12.2025;по собственному\n"
        f"Липин Илья;{moved.phone};3;Юг;Брокер;;;\n"
        f"Петр Ольхов;{same.phone};;;;01.03.2021;;\n"
        "Новая Зоя;89995550101;5;;;;;",
        key,
    )

    assert groups(answer) == {
        "dismissed": [2],
        "absent": ["Кедрова Нина"],
        "changed": [3],
        "new": [5],
    }
    [dismissed], [changed] = answer["dismissed"], answer["changed"]
    assert (dismissed["agentUserId"], dismissed["endedOn"], dismissed["endReason"]) == (
        str(gone.id),
        "2025-12-01",
        "SelfLeave",
    )
    assert changed["message"] == "Position: — → Брокер. Office: — → Юг."
    assert answer["same"] == 1
    assert fingerprint() == before


@pytest.mark.parametrize(
    ("lines", "right"),
    [
        # A dismissal before the card's first day, or with a current row beside it, is history.
        (
            "Яшмин Фёдор;{F};9;;;01.01.2019;01.01.2020;\n{N}",
            {"history": [2], "absent": ["Яшмин Фёдор"]},
        ),
        (
            "Яшмин Фёдор;{F};9;;;01.03.2021;01.01.2023;\nЯшмин Фёдор;{F};9;;;02.01.2023;;\n{N}",
            {"history": [2], "changed": [3]},
        ),
        (
            "Яшмин Фёдор;;77;;;01.01.2022;01.01.2023;\nЯшмин Фёдор;{F};9;;;;;\n{N}",
            {"history": [2]},
        ),
        ("Яшмин Фёдор;{F};;;;1.1.2022;1.1.2023;\nЯшмин Фёдор;{F};;;;;;\n{N}", {"passedOver": [2]}),
        # The number and the phone are of different people.
        ("Яшмин Фёдор;{K};9;;;01.03.2021;01.12.2025;", {"conflicts": [2]}),
        ("Другой Человек;89995550101;9;;;;;\n{N}", {"conflicts": [2]}),
        ("Другой Человек;{F};10;;;;;\n{N}", {"conflicts": [2]}),
        # A number that was a leaver's has been given out again.
        ("Старый Агент;;9;;;01.01.2019;01.01.2020;\nЯшмин Фёдор;{F};9;;;;;\n{N}", {"history": [2]}),
        # The number finds someone whose phone has changed, and a name alone only suggests.
        ("Яшмин Фёдор;89995550101;9;;;;;\n{N}", {}),
        ("Яшмин Фёдор;89995550101;;;;;;\n{N}", {"conflicts": [2], "absent": ["Яшмин Фёдор"]}),
        ("Яшмин Ф.;;;;;01.03.2021;01.12.2025;\n{N}", {"conflicts": [2], "absent": ["Яшмин Фёдор"]}),
        ("Яшмин Фёдор;89995550101;;;;;;\nЯшмин Фёдор;{F};;;;;;\n{N}", {"new": [2]}),
        # A bad row still says that its person is in the file.
        ("Яшмин Фёдор;{F};;;;весной;;\n{N}", {"badRows": [2]}),
        # A leaver needs no date to be found.
        ("Яшмин Фёдор;{F};;;;;;по собственному\n{N}", {"dismissed": [2]}),
    ],
)
def test_who_a_row_is_about(agency, lines, right):
    fyodor, nina = staff_of(agency, "Яшмин Фёдор", "9"), staff_of(agency, "Кедрова Нина", "2")
    lines = lines.format(F=fyodor.phone, K=nina.phone, N="Кедрова Нина;;2;;;;;")
    found = groups(compared(agency, lines))
    found["absent"] = [name for name in found.get("absent", []) if name != "Кедрова Нина"]
    assert found == {"absent": [], **right}


@pytest.mark.parametrize("is_long", [False, True])
def test_next_months_file_opens_at_the_preview_unless_it_has_a_new_word(
    agency, monkeypatch, is_long
):
    monkeypatch.setattr(draft, "SHORT_ROWS", 0 if is_long else 100)

    def settled(tab):
        run_next("ReadImport")
        return Tab(tab.client, tab.address)

    def upload(top, status):
        tab = Tab(signed_in(agency.head), url("invite_list", agency.id))
        content = f"{top}Кто;Связь;Статус\nзоя;89995550101;{status}".encode()
        tab.press(file=SimpleUploadedFile("staff", content))
        return settled(tab)

    (first := upload("", "в полях")).press(column_0="first_name", meaning_0="Active")
    assert settled(first).address.endswith("/preview/")

    again = upload("Список на март\n", "В полях")
    assert again.address.endswith("/preview/")
    assert "зоя" in again.text
    asking = upload("", "на объекте")
    assert asking.address.endswith("/columns/")
    assert asking.values["column_0"] == "first_name"


def test_an_administrator_can_send_a_list_whose_past_is_recorded(agency):
    content = f"{HEADER}Яшмин Фёдор;;9;;;01.01.2019;01.01.2020;"
    previewed(agency, content).press()
    previewed(agency, content, office_manager(agency)).press()
    assert outcomes() == ["Unchanged"]


def test_the_ticked_ones_are_terminated_with_the_files_day_and_reason(
    agency, head, browse, pipeline, sms, tmp_path
):
    gone, kept = staff_of(agency, "Яшмин Фёдор", "9"), staff_of(agency, "Липин Илья", "3")
    absent = staff_of(agency, "Кедрова Нина", "2")
    (path := tmp_path / "staff.csv").write_text(
        f"{HEADER}Яшмин Фёдор;;9;;;01.03.2021;01.12.2025;по собственному\n"
        "Липин Илья;;3;;;01.03.2021;01.12.2025;\nНовая Зоя;89995550101;5;;;;;"
    )
    page = browse(url("invite_list", agency.id), session=signed_in(head), **PHONE)
    page.locator("input[type=file]").set_input_files(path)
    press(page, "Check the list")
    press(page, "Continue")
    expect(page.get_by_role("checkbox", name="Кедрова Нина")).not_to_be_checked()
    assert obstacles(page) == []
    with page.expect_download() as download:
        follow(page, "Download the comparison")
    [sheet] = sheets_of(download.value.path().read_bytes(), is_pasted=False)
    assert [(row[0], row[2]) for _number, row in sheet.rows[1:]] == [
        ("Dismissed in the file", "Яшмин Фёдор"),
        ("Dismissed in the file", "Липин Илья"),
        ("A new agent", "Новая Зоя"),
        ("Working here, absent from the file", "Кедрова Нина"),
    ]

    page.get_by_role("checkbox", name="Text the new agents").check()
    press(page, "Confirm the import")
    expect(page.get_by_text("1 agent got a card, and was invited.")).to_be_visible()
    assert not Membership.objects.filter(status="Left").exists()
    page.get_by_role("checkbox", name="Липин Илья").uncheck()
    page.get_by_role("button", name="Terminate the ticked ones").first.click()
    press(page, "Terminate them all")
    expect(page.get_by_text("Яшмин Фёдор has left.")).to_be_visible()

    card = membership_of(gone, agency).card
    assert (card.ended_on, card.listed_reason) == (date(2025, 12, 1), "SelfLeave")
    assert [membership_of(each, agency).status for each in (kept, absent)] == ["Active"] * 2
    pipeline.deliver()
    assert "terminated" not in sms.to(gone.phone)[-1]


SURNAMES = ["Яшмин", "Берёзин", "Клёнов", "Липин", "Ольхов", "Соснин", "Дубков", "Кедров"]
FATES = ["joins", "declines", "is silent", "left long ago", "joins and leaves", "leaves unseen"]
RETYPINGS = [
    str,
    str.upper,
    lambda name: name.replace("ё", "е"),
    lambda n: " ".join(n.split()[::-1]),
]
UNUSABLE_PHONES = ["8 (495) 123-45-67", "нет", "{}, 8 916 555-00-00", "7,999E+10"]


class Listed(NamedTuple):
    fate: str
    retype: Callable
    has_number: bool
    is_untidy: bool
    has_second_job: bool
    later_phone: str


listed_people = st.lists(
    st.builds(
        Listed,
        st.sampled_from(FATES),
        st.sampled_from(RETYPINGS),
        *[st.booleans()] * 3,
        st.sampled_from(["{}", "{}", *UNUSABLE_PHONES]),
    ),
    min_size=4,
    max_size=len(SURNAMES),
)


@settings(max_examples=8, phases=[Phase.generate])  # Shrinking would take minutes.
@given(people=listed_people, saved_as=st.sampled_from(list(SAVED_AS)))
def test_a_month_later_nobody_is_doubled_and_every_leaver_is_named(people, saved_as):
    servers.empty_database()
    agency, yesterday = AgencyFactory(), f"{timezone.localdate() - timedelta(days=1):%d.%m.%Y}"

    def the_list(is_later):
        working, gone = [], []
        for n, person in enumerate(people):
            name, phone, last = f"{SURNAMES[n]} Фёдор", f"8999555010{n}", ""
            number = (f"{n + 1}" if is_later else f"{n + 1:04}") * person.has_number
            name = person.retype(name) if is_later else name
            has_left = person.fate == "left long ago" or ("leaves" in person.fate and is_later)
            if person.has_second_job and not has_left:
                working.append(f"{name} (совм.);{phone};{n + 101};Юг;Юрист;01.06.2023;;")
            if person.fate == "left long ago":
                phone, last = phone * (is_later == person.is_untidy), "01.06.2022"
            elif is_later:
                last = yesterday if has_left and not person.is_untidy else ""
                phone = person.later_phone.format(phone) if number else phone
            line = f"{name};{phone};{number};Центр;;01.03.2021;{last};"
            (gone if has_left else working).append(line)
        newcomer = ["Новая Зоя;89995550199;;Центр;;;;"] * is_later
        anchor = "Первая Ия;;500;Центр;;;;"
        lines = [anchor, *working, *newcomer, "Уволенные", *gone]
        return SAVED_AS[saved_as](HEADER + "\n".join(lines))

    def bring(content):
        (tab := previewed(agency, content)).press()
        if "?bad=1" in tab.text:
            previewed(agency, bad_rows(tab)).press()

    def state():
        return [list(model.objects.order_by("id").values()) for model in (Card, Invitation)]

    previewed(agency, f"{HEADER}Уволенные\nНикто;;;;;;;", meaning_0="Left")  # It is remembered.
    bring(the_list(is_later=False))
    for n, (fate, *_typing) in enumerate(people):
        for sent in Invitation.objects.filter(phone=f"+7999555010{n}"):
            user = UserFactory(phone=sent.phone, full_name="")
            if "joins" in fate:
                join.accept_invitation(actor=user, invitation_id=sent.id)
            elif fate == "declines":
                invite.decline_invitation(actor=user, invitation_id=sent.id)
    centre = Office.objects.get()
    change_office(actor=agency.head, company_id=agency.id, office_id=centre.id, name="Главный")
    bring(the_list(is_later=True))
    named = StaffImport.objects.exclude(rows__is_returned=True).latest("created_at").rows
    dismissed = Card.objects.filter(id__in=named.filter(outcome="Dismissed").values("matched_id"))
    assert sorted(dismissed.values_list("phone", flat=True)) == [
        f"+7999555010{n}" for n, person in enumerate(people) if "leaves" in person.fate
    ]
    second = state()
    bring(the_list(is_later=True))

    assert state() == second
    texts = Counter(Invitation.objects.values_list("phone", flat=True))
    spelt = (card.full_name.lower().replace("ё", "е") for card in Card.objects.all())
    cards = Counter(name.replace("федор", "").strip() for name in spelt)
    for n, (fate, *_typing) in enumerate(people):
        assert texts.pop(f"+7999555010{n}", 0) == (fate != "left long ago")
        assert cards.pop(SURNAMES[n].lower().replace("ё", "е"), 0) == 1
    assert texts == {"+79995550199": 1}
    assert cards == {"новая зоя": 1, "первая ия": 1}
    assert list(Office.objects.values_list("name", flat=True)) == ["Главный"]
    assert set(Card.objects.values_list("office_name", "position")) == {("Главный", "")}
    assert User.objects.filter(memberships__status="Left").count() == 0
