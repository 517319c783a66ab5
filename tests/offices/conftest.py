from types import SimpleNamespace

import pytest

from tests.factories import add_office, hire, office_head


@pytest.fixture
def two(agency):
    """Two offices, each with a head and an agent."""
    north, south = add_office(agency, "Север"), add_office(agency, "Юг")
    return SimpleNamespace(
        north=north,
        south=south,
        north_head=office_head(agency, north),
        south_head=office_head(agency, south),
        northerner=hire(agency, card={"office": "Север"}, full_name="Северов Иван"),
        southerner=hire(agency, card={"office": "Юг"}, full_name="Южин Пётр"),
    )
