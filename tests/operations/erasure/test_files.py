"""An erasure changes nothing of anyone else's in an agency's imports, exports and answers."""

from datetime import timedelta

import pytest
from django.db.models import F

from memberships.access import rights_of
from memberships.importing.comparison import compare
from memberships.importing.draft import Draft
from memberships.importing.imports import store_reading
from memberships.models import Export, ImportRow, StaffImport
from memberships.operations import accounts
from memberships.operations.erase import erase_user
from memberships.operations.invite import decline_invitation
from tests.support.api import Api, ok
from tests.support.factories import UserFactory, hire, invited
from tests.support.pages import exported, uploaded

OLD, NEW = "+79991234567", "+79991234568"


def long_draft(agency, phone):
    """Its rows are stored."""
    job = uploaded(agency, f"Анна Былова {phone}", is_long=True)
    rows = Draft.of(job).rows()
    compare(rights=rights_of(agency.head, agency.id), company=agency, rows=rows)
    store_reading(job, outline={}, rows=rows)
    assert job.rows.get().phone == phone
    return job


@pytest.mark.parametrize("has_account", [True, False])
def test_the_next_holder_of_a_number_keeps_their_row(agency, operator, has_account):
    erased = accounts.change_own_phone(actor=UserFactory(phone=OLD), phone=NEW)
    if has_account:
        hire(agency, phone=OLD, full_name="Анна Былова")
    job = long_draft(agency, OLD)

    erase_user(actor=operator, user_id=erased.id)

    assert job.rows.get().phone == OLD


def test_their_own_row_goes_under_either_number(agency, operator):
    erased = UserFactory(phone=OLD)
    long_draft(agency, OLD)
    StaffImport.objects.update(created_at=F("created_at") - timedelta(seconds=1))
    accounts.change_own_phone(actor=erased, phone=NEW)
    long_draft(agency, NEW)

    erase_user(actor=operator, user_id=erased.id)

    assert not ImportRow.objects.exists()


def test_someone_who_was_only_invited_costs_the_agency_no_draft_or_export(agency, agent, operator):
    erased = UserFactory()
    decline_invitation(actor=erased, invitation_id=invited(agency, erased.phone).id)
    draft, export = uploaded(agency, OLD), exported(agency)

    erase_user(actor=operator, user_id=erased.id)

    assert StaffImport.objects.get() == draft
    assert Export.objects.get() == export


def test_a_stored_answer_about_the_next_holder_stays_whole(agency, head, operator):
    erased = accounts.change_own_phone(actor=UserFactory(phone=OLD), phone=NEW)
    asked = f"companies/{agency.id}/agent-invitations", {"phone": OLD, "fullName": "Анна"}
    first = ok(Api(head).post(*asked, Idempotency_Key="1"), 201)

    erase_user(actor=operator, user_id=erased.id)

    assert ok(Api(head).post(*asked, Idempotency_Key="1"), 201) == first
