from uuid import uuid4
from zoneinfo import ZoneInfo

from django.contrib.postgres.fields import ArrayField
from django.db import models
from django.db.models import Q
from django.db.models.functions import Now
from django.utils.translation import gettext_lazy as _

from memberships.lib import reasons
from memberships.models import invariants
from memberships.models.access_change import noted_as
from memberships.schema import external_id_field, one_of, unique_external_id
from memberships.vocabulary import CompanyStatus, CompanyType

DEFAULT_TIME_ZONE = "Europe/Moscow"


class Company(models.Model):
    id = models.UUIDField(primary_key=True, default=uuid4)
    external_id = external_id_field()
    name = models.CharField(_("title"), max_length=200)
    type = models.CharField(_("type"), max_length=16, choices=CompanyType)
    status = models.CharField(
        _("status"), max_length=16, choices=CompanyStatus, db_default=CompanyStatus.ACTIVE.value
    )
    time_zone = models.CharField(_("time zone"), max_length=64, db_default=DEFAULT_TIME_ZONE)
    open_enrollment = models.BooleanField(_("open enrolment"), db_default=False)
    requires_second_factor = models.BooleanField(db_default=False, default=False)
    managers_choose_successors = models.BooleanField(db_default=False, default=False)
    hides_work = models.BooleanField(
        db_default=False, default=False, help_text="The back-office's menu has no Work and money."
    )
    usual_items = ArrayField(
        models.TextField(), default=list, db_default=[], help_text="Each new card starts with them."
    )
    agent_positions = ArrayField(
        models.TextField(),
        default=list,
        db_default=[],
        help_text="Whom an import takes for agents. While it is empty, that is guessed.",
    )
    exit_reasons = ArrayField(
        models.TextField(), default=reasons.usual, db_default=[], help_text="Why people leave."
    )
    closed_at = models.DateTimeField(null=True, help_text="Only a suspended one is closed.")
    restored_to = models.DateTimeField(
        null=True, help_text="A backup's moment, until a head has confirmed what it brought back."
    )
    version = models.BigIntegerField(db_default=1, default=0, help_text="Of its last event.")
    created_at = models.DateTimeField(db_default=Now())
    updated_at = models.DateTimeField(db_default=Now())

    class Meta:
        db_table = "companies"
        verbose_name = _("agency")
        verbose_name_plural = _("agencies")
        constraints = [
            one_of("type", CompanyType, name="ck_companies_type"),
            one_of("status", CompanyStatus, name="ck_companies_status"),
            unique_external_id("ux_companies_external_id"),
            models.CheckConstraint(
                condition=Q(closed_at=None) | Q(status="Suspended"), name="ck_companies_closed"
            ),
        ]
        triggers = [*invariants.ON_COMPANY, *noted_as("{row}.id")]

    def __str__(self) -> str:
        return self.name

    @property
    def zone(self) -> ZoneInfo:
        return ZoneInfo(self.time_zone)
