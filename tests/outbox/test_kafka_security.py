import subprocess

from confluent_kafka.admin import AclBinding, AclOperation, AdminClient, ResourceType

from memberships.backoffice.base.components import url
from outbox.contract import contracts
from outbox.models import Heartbeat, StalledKey
from pin_identity.local import programs
from pin_identity.local.kafka import Kafka
from tests.support.factories import OperatorFactory
from tests.support.pipeline import is_drained
from tests.support.sign_in import signed_in
from tests.support.waiting import until


def allow(broker, kind, prefix, *operations):
    admin, rule = (
        AdminClient({"bootstrap.servers": broker.address}),
        (kind, prefix, "PREFIXED", "User:pin", "*"),
    )
    for outcome in admin.create_acls(
        [AclBinding(*rule, each, "ALLOW") for each in operations]
    ).values():
        outcome.result()


def test_sasl_over_tls_is_configured_from_the_environment_and_each_refusal_is_named(
    broker, tmp_path, processes, agent
):
    certificate, key, store = (tmp_path / name for name in ("ca.pem", "key.pem", "store.pem"))
    request = "req -x509 -newkey rsa:2048 -nodes -subj /CN=pin -addext subjectAltName=IP:127.0.0.1"
    subprocess.run(["openssl", *request.split(), "-keyout", key, "-out", certificate], check=True)
    store.write_text(key.read_text() + certificate.read_text())
    address = f"127.0.0.1:{programs.free_port()}"
    login = 'org.apache.kafka.common.security.plain.PlainLoginModule required user_pin="$ecret";'
    secured = Kafka(
        tmp_path / "kafka",
        {
            "listeners": f"{{plain}},SASL_SSL://{address}",
            "sasl.enabled.mechanisms": "PLAIN",
            "listener.name.sasl_ssl.plain.sasl.jaas.config": login,
            "authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
            "super.users": "User:ANONYMOUS",
            "ssl.keystore.type": "PEM",
            "ssl.keystore.location": store,
        },
    )
    security = {
        "KAFKA_BOOTSTRAP_SERVERS": address,
        "KAFKA_SASL_MECHANISM": "PLAIN",
        "KAFKA_SASL_USERNAME": "pin",
        "KAFKA_SASL_PASSWORD": "$ecret",
        "KAFKA_SSL_CA_LOCATION": str(certificate),
    }
    secured.start()
    try:
        wrong = processes.run("create_topics", **security | {"KAFKA_SASL_PASSWORD": "x"})
        assert "refused the credentials" in wrong.stderr
        assert "Create ACL" in processes.run("create_topics", **security).stderr
        created = processes.run("create_topics", KAFKA_BOOTSTRAP_SERVERS=secured.address)
        assert created.stdout.count("created") == len(contracts()), created.stderr
        workers = [
            processes.start(*c.split(), **security) for c in ("publish_outbox", "consume crm")
        ]
        assert until(StalledKey.objects.filter(error__contains="ACL").exists)
        allow(secured, ResourceType.TOPIC, "pin.", AclOperation.READ, AclOperation.WRITE)
        assert until(
            Heartbeat.objects.filter(worker="crm", trouble__contains="consumer group").exists
        )
        assert "ACL on the consumer group" in signed_in(OperatorFactory()).get(url("events")).text
        allow(secured, ResourceType.GROUP, "pin-identity.", AclOperation.READ)
        assert until(lambda: is_drained("crm"))
        programs.stop(*workers)
        assert processes.run("create_topics", **security).stdout.count("exists") == len(contracts())
    finally:
        secured.stop()
