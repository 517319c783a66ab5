import subprocess

from outbox.contract import contracts
from pin_identity.local import programs
from pin_identity.local.kafka import Kafka
from tests.support.pipeline import is_drained
from tests.support.waiting import until


def test_sasl_over_tls_is_configured_from_the_environment(broker, tmp_path, processes, agent):
    certificate, key, store = (tmp_path / name for name in ("ca.pem", "key.pem", "store.pem"))
    request = "req -x509 -newkey rsa:2048 -nodes -subj /CN=pin -addext subjectAltName=IP:127.0.0.1"
    subprocess.run(["openssl", *request.split(), "-keyout", key, "-out", certificate], check=True)
    store.write_text(key.read_text() + certificate.read_text())
    address = f"127.0.0.1:{programs.free_port()}"
    login = 'org.apache.kafka.common.security.plain.PlainLoginModule required user_pin="secret";'
    secured = Kafka(
        tmp_path / "kafka",
        {
            "listeners": f"{{plain}},SASL_SSL://{address}",
            "sasl.enabled.mechanisms": "PLAIN",
            "listener.name.sasl_ssl.plain.sasl.jaas.config": login,
            "ssl.keystore.type": "PEM",
            "ssl.keystore.location": store,
        },
    )
    security = {
        "KAFKA_BOOTSTRAP_SERVERS": address,
        "KAFKA_SECURITY_PROTOCOL": "SASL_SSL",
        "KAFKA_SASL_MECHANISM": "PLAIN",
        "KAFKA_SASL_USERNAME": "pin",
        "KAFKA_SASL_PASSWORD": "secret",
        "KAFKA_SSL_CA_LOCATION": str(certificate),
    }
    secured.start()
    try:
        created = processes.run("create_topics", **security)
        assert created.stdout.count("created") == len(contracts()), created.stderr
        workers = [
            processes.start(*c.split(), **security) for c in ("publish_outbox", "consume crm")
        ]
        assert until(lambda: is_drained("crm"))
        programs.stop(*workers)
    finally:
        secured.stop()
