"""One module for each kind of system that PIN can call. None of them uses the database."""

from consumers.systems.connectors.base import Connector
from consumers.systems.connectors.bitrix24 import Bitrix24
from consumers.systems.connectors.scim import Scim
from consumers.systems.connectors.yandex360 import Yandex360
from consumers.systems.vocabulary import Kind

CONNECTORS: dict[str, type[Connector]] = {
    Kind.BITRIX24: Bitrix24,
    Kind.YANDEX360: Yandex360,
    Kind.SCIM: Scim,
}
