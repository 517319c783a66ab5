"""Chooses Kafka's security protocol to match the credentials that are given.

Kafka's client ignores a password or a certificate that its protocol has no use for.
"""

from collections.abc import Mapping

from django.core.exceptions import ImproperlyConfigured


def security_of(options: Mapping[str, str]) -> dict[str, str]:
    """Return the security options that the given ones imply.

    A password travels over TLS, unless `security.protocol` says otherwise.
    """
    has_sasl = any(name.startswith("sasl.") for name in options)
    has_tls = any(name.startswith("ssl.") for name in options)
    implied = "SASL_SSL" if has_sasl else "SSL" if has_tls else "PLAINTEXT"
    protocol = options.get("security.protocol", implied).upper()
    for word, is_given in (("SASL", has_sasl), ("SSL", has_tls)):
        if is_given and word not in protocol:
            raise ImproperlyConfigured(
                f"KAFKA_SECURITY_PROTOCOL={protocol} would ignore the KAFKA_{word}_ settings. "
                "Remove one or the other."
            )
    found = {"security.protocol": protocol}
    if "sasl.password" in options:  # The client's own default is Kerberos, which takes none.
        found["sasl.mechanism"] = options.get("sasl.mechanism", "PLAIN")
    return found
