"""A long file is read, or written, by a worker, while its page shows the progress."""

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.db.models.functions import Now

from memberships import counters, retention
from memberships.backoffice.base import exporting
from memberships.backoffice.base.components import url
from memberships.importing import draft, draft_reading, imports, staff_file
from memberships.models import Export, ImportRow, Invitation, Job, StaffImport
from memberships.operations import erase
from tests.support.factories import UserFactory, dismiss, hire, office_manager, pause, win_deal
from tests.support.forms import Tab
from tests.support.import_pages import HEADER, outcomes, phones, previewed
from tests.support.isolation import text_of
from tests.support.jobs import run_next
from tests.support.sign_in import signed_in
from tests.support.waiting import until

LIST = f"{HEADER}Первая;89990001001;01.02.2020;;\nВторой;+998901234567;;;\nТретий;8999;;;\n"


@pytest.fixture
def all_are_long(monkeypatch):
    monkeypatch.setattr(draft, "_QUICK_FILE_BYTES", 0)
    monkeypatch.setattr(exporting, "SHORT_CELLS", 0)


def upload(agency, content=LIST):
    tab = Tab(signed_in(agency.head), url("invite_list", agency.id))
    tab.press(file=SimpleUploadedFile("staff", content.encode()))
    return tab


def once_read(tab):
    assert "<progress" in tab.text
    assert run_next("ReadImport") == 1
    return Tab(tab.client, tab.address)


def preview(agency, content=LIST):
    (tab := once_read(upload(agency, content))).press()
    return once_read(tab)


def test_the_timers_read_a_long_list_and_write_a_long_export(agency, agent, processes, monkeypatch):
    monkeypatch.setattr(exporting, "SHORT_CELLS", 0)
    reading = upload(agency, phones(draft.SHORT_ROWS))
    writing = Tab(reading.client, url("team", agency.id, export="csv"))
    assert "The file is waiting for its turn." in reading.text
    assert "Rows done: 0 of 1." in writing.text

    processes.start("run_timers")

    until(lambda: "check the columns" in Tab(reading.client, reading.address).text)
    until(lambda: "is ready" in Tab(writing.client, writing.address).text)


@pytest.mark.usefixtures("all_are_long")
class TestALongImport:
    def test_no_page_reads_the_file(self, agency, monkeypatch):
        tab = preview(agency)
        monkeypatch.delattr(draft, "sheets_of")

        assert "2 agents will get a card. 1 row has an error." in tab.text
        assert "to foreign numbers: 1 (Uzbekistan)" in tab.text
        assert "Первая" in Tab(tab.client, tab.address.replace("preview", "columns")).text
        assert not Invitation.objects.exists()
        tab.press(texts_agents="on")
        assert outcomes() == ["Invited", "Invited", "Error"]
        assert str(Invitation.objects.get(phone="+79990001001").for_card.started_on) == "2020-02-01"

    def test_its_bad_rows_are_written_by_the_worker_too(self, agency):
        tab = preview(agency)
        waiting = Tab(tab.client, f"{tab.address}?bad=1")
        run_next("Export")
        file = text_of(tab.client.get(f"{waiting.address}?download=1"))
        assert "Третий" in file
        assert "Первая" not in file
        assert "#4: There is no phone number" in file

    def test_new_words_or_bad_choices_lead_back_to_the_columns(self, agency):
        tab = once_read(upload(agency, "Phone;a;b\n89990001001;в поиске;x"))
        tab.press(column_1="status")
        tab = once_read(tab)
        assert "Check the choices once more." in tab.text
        assert "Check the columns first." in Tab(tab.client, tab.address[:-8] + "preview/").text
        tab.press(column_2="status")
        tab = once_read(tab)
        assert "mean the same" in tab.text
        tab.press(column_2="skip")
        (tab := once_read(tab)).press(meaning_0="Active")
        assert "1 agent will get a card." in once_read(tab).text

    def test_one_that_cannot_be_read_says_why_and_is_not_kept(self, agency):
        assert "quotation mark" in once_read(upload(agency, 'Phone\n"8999')).text
        assert StaffImport.objects.values_list("stage", "content").get() == ("Stopped", None)

    def test_a_fault_of_ours_ends_the_wait(self, agency, monkeypatch):
        tab = upload(agency)
        monkeypatch.delattr(staff_file, "COLUMNS")
        run_next("ReadImport")
        assert counters.timer_failures() == 1
        assert "Something went wrong" in Tab(tab.client, tab.address).text

    def test_another_worker_takes_over_only_when_the_lease_ends(self, agency):
        tab = upload(agency)
        Job.objects.update(run_at=Now() + draft_reading.LEASE)
        assert run_next("ReadImport") == 0
        Job.objects.update(run_at=Now())
        assert "check the columns" in once_read(tab).text

    def test_nobody_is_texted_whom_the_preview_did_not_name(self, agency, agent):
        tab = preview(agency, f"Phone;Name\n{agent.phone};Новое Имя")
        dismiss(agency, agent)
        assert "changed since the preview" in tab.press()
        assert not Invitation.objects.filter(status="Pending").exists()

    def test_an_erasure_while_it_is_read_leaves_no_row(self, agency, agent, operator, monkeypatch):
        dismiss(agency, agent)
        once_read(upload(agency, f"Phone\n{agent.phone}")).press()
        plan = draft_reading.comparison.compare

        def erased_meanwhile(**about):
            erase.erase_user(actor=operator, user_id=agent.id)
            return plan(**about)

        monkeypatch.setattr(draft_reading.comparison, "compare", erased_meanwhile)
        run_next("ReadImport")
        assert StaffImport.objects.count() == 0
        assert ImportRow.objects.count() == 0


def test_many_unsent_invitations_are_revoked_by_the_worker(agency, monkeypatch):
    monkeypatch.setattr(imports, "REVOKED_AT_ONCE", 2)
    (tab := previewed(agency, phones(5))).press()

    said = Tab(tab.client, f"{tab.address}cancel/").press()

    assert "revoked: 2" in said
    assert "Still to revoke: 3." in said
    assert [run_next("ApplyImport") for _ in range(3)] == [1, 1, 0]
    assert Invitation.objects.filter(status="Revoked").count() == 5
    assert StaffImport.objects.get().stage == "Done"


class TestALongExport:
    @pytest.mark.parametrize("page", ["team", "audit_log", "commissions", "platform_log"])
    def test_it_is_the_file_that_a_short_one_would_be(
        self, agency, operator, pipeline, monkeypatch, page
    ):
        for name in ("Яков", "Анна"):
            win_deal(agency, hire(agency, full_name=name))
        pipeline.drain()
        client = signed_in(operator, headers={"Accept-Language": "ru"})
        ids = [] if page == "platform_log" else [agency.id]
        short = client.get(address := url(page, *ids, export="csv", q="Анна"))
        monkeypatch.setattr(exporting, "SHORT_CELLS", 0)

        waiting = client.get(address).url
        assert client.get(address).url == waiting
        assert [run_next("Export"), run_next("Export")] == [1, 0]

        long = client.get(f"{waiting}?download=1")
        text = text_of(long)
        assert text == text_of(short)
        assert "Анна" in text
        assert "Яков" not in text
        assert long.filename == short.filename

    @pytest.mark.usefixtures("all_are_long")
    def test_it_is_for_its_requester_alone_and_only_with_their_rights(self, agency, agent):
        tab = Tab(
            signed_in(manager := office_manager(agency)), url("team", agency.id, export="csv")
        )
        assert signed_in(agency.head).get(tab.address).status_code == 404
        pause(agency, manager)
        run_next("Export")
        assert Export.objects.values_list("content", "failure").get() == (
            None,
            "Nothing was found.",
        )

    @pytest.mark.usefixtures("all_are_long")
    @pytest.mark.parametrize("ending", ["expired", "erased"])
    def test_it_is_not_kept(self, agency, agent, operator, ending):
        dismiss(agency, agent)
        tab = Tab(signed_in(agency.head), url("leavers", agency.id, export="csv"))
        run_next("Export")
        if ending == "erased":
            erase.erase_user(actor=operator, user_id=agent.id)
        else:
            Export.objects.update(expires_at=Now())
            retention.prune()
        assert "no longer kept" in tab.client.get(f"{tab.address}?download=1").text
        assert not Export.objects.exists()

    @pytest.mark.usefixtures("all_are_long")
    def test_its_list_leads_back_to_it_and_only_an_erasure_of_someone_in_it_deletes_it(
        self, operator
    ):
        named = UserFactory()
        tab = Tab(signed_in(operator), url("platform_log", export="csv"))
        run_next("Export")
        erase.erase_user(actor=operator, user_id=UserFactory().id)
        assert tab.address in tab.client.get(url("platform_log")).text
        erase.erase_user(actor=operator, user_id=named.id)
        assert not Export.objects.exists()

    def test_past_the_limit_it_is_refused(self, agency, agent, monkeypatch):
        monkeypatch.setattr(exporting, "MOST_ROWS", 0)
        answer = signed_in(agency.head).get(url("team", agency.id, export="csv"))
        assert answer.status_code == 413
        assert "Narrow the filter" in answer.text
