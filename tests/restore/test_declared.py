"""Whoever adds a table or an action must say in `declared` what a recovery does about it."""

from django.apps import apps

from memberships import audit
from memberships.auth import codes
from memberships.auth.clients import Client as Visitor
from outbox import db
from tests.support import factories as make
from tests.support.api import Api
from tests.support.recovery_rules import ACTIONS, TABLES
from tests.support.restore import recover
from tests.support.sign_in import signed_in


def names(declared):
    return sorted(name for each in declared.values() for name in each.split())


def test_each_table_is_declared_once():
    models = apps.get_models(include_auto_created=True)
    assert names(TABLES) == sorted({each._meta.db_table for each in models if each._meta.managed})


def test_each_action_is_declared_once():
    assert names(ACTIONS) == sorted(audit.Action.values)


def test_the_tables_that_are_said_to_be_emptied_are(head, agent, sms):
    def filled():
        tables = TABLES["Emptied, since each row admits its bearer"].split()
        return [bool(db.query(f"SELECT FROM {table}")) for table in tables]

    signed_in(head), make.proof_of(agent)
    Api().post("auth/code", {"phone": head.phone})
    codes.send_code(phone=agent.phone, client=Visitor("127.0.0.1", "en"), purpose=codes.ERASURE)
    assert all(filled())

    recover()

    assert not any(filled())
