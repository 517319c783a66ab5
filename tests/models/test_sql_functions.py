"""Each SQL function's present text is in a file. A migration that changes one changes its file."""

from outbox import db
from tests.support.processes import ROOT

OURS = """
    SELECT proname, pg_get_functiondef(oid) FROM pg_proc
    WHERE pronamespace = current_schema()::regnamespace AND proname !~ 'pgtrigger'
      AND NOT EXISTS (SELECT FROM pg_depend WHERE objid = pg_proc.oid AND deptype = 'e')
"""


def test_each_function_is_as_its_file_says():
    files = [*ROOT.glob("memberships/models/sql/*.sql"), *ROOT.glob("outbox/sql/*.sql")]
    stored = {name: text.replace("FUNCTION public.", "FUNCTION ") for name, text in db.query(OURS)}

    assert {file.stem: file.read_text() for file in files} == stored
