"""Explains Kafka's authentication, TLS and ACL errors.

Kafka's client retries such a refusal as it does an outage, and then reports only a time-out.
"""

import time

from confluent_kafka import KafkaError

_CAUSES = {
    KafkaError._AUTHENTICATION: "Kafka refused the credentials",
    KafkaError.SASL_AUTHENTICATION_FAILED: "Kafka refused the credentials",
    KafkaError._SSL: "TLS with Kafka failed",
    KafkaError.TOPIC_AUTHORIZATION_FAILED: "An ACL on the topic is missing",
    KafkaError.GROUP_AUTHORIZATION_FAILED: "The Read ACL on the consumer group is missing",
    KafkaError.CLUSTER_AUTHORIZATION_FAILED: "The Write ACL on the topics is missing",
}
_REMEMBERED_SECONDS = 60


def explain(error: KafkaError) -> str | None:
    """Return an explanation of the error if it is a refusal, or else None."""
    for code, cause in _CAUSES.items():
        # A fatal error carries its cause only in its text.
        if error.code() == code or (
            error.code() == KafkaError._FATAL and KafkaError(code).str() in error.str()
        ):
            return f"{cause}: {error.str()}"
    return None


class Refusals:
    """A client's `error_cb`. It keeps the latest refusal for as long as that keeps coming."""

    def __init__(self) -> None:
        self._latest, self._at = "", 0.0

    def __call__(self, error: KafkaError) -> None:
        if cause := explain(error):
            self._latest, self._at = cause, time.monotonic()

    def latest(self) -> str:
        return self._latest if time.monotonic() - self._at < _REMEMBERED_SECONDS else ""

    def forget(self) -> None:
        self._latest = ""
