"""TLS and SASL against a real broker."""

import base64
import json
import os
import time
from urllib.parse import parse_qs, urlsplit

import pytest
from aws_msk_iam_sasl_signer import MSKAuthTokenProvider
from confluent_kafka.admin import ScramCredentialInfo, ScramMechanism, UserScramCredentialUpsertion

from rigs.kafka import kafka_cluster
from rigs.process import HOST, free_port, program, run
from stallwatch.destinations.kafka import Entry, TopicWriter
from stallwatch.formats.native import encode
from stallwatch.io.kafka.msk import Tokens
from stallwatch.io.urls import Address
from stallwatch.schemas.connections import Connections
from stallwatch.schemas.errors import UserError
from stallwatch.schemas.settings import Settings
from tests.conftest import required
from tests.support.product import HURRIED, busy_queue, complaint, depth, story
from tests.support.topics import Reader, Topic

PASSWORD = "s3cret-pw"
JAVA_SECURITY = "org.apache.kafka.common.security"
MSK = Address("kafka://b-1.shop.abc123.c2.kafka.eu-west-1.amazonaws.com:9098/metrics")


def certificate(folder, name):
    key, public = folder / f"{name}.key", folder / f"{name}.crt"
    made = ["req", "-x509", "-newkey", "rsa:2048", "-nodes", "-keyout", key, "-out", public]
    names = ["-subj", f"/CN={name}", "-addext", f"subjectAltName=IP:{HOST}"]
    run(program("openssl", "openssl"), *made, *names)
    (folder / f"{name}.pem").write_text(key.read_text() + public.read_text())


@pytest.fixture(scope="module")
def secure(tmp_path_factory):
    """A broker with a listener for SASL over TLS, and one that wants a client's certificate."""
    folder = tmp_path_factory.mktemp("tls")
    for name in ("broker", "client"):
        certificate(folder, name)
    listeners = {name: f"{HOST}:{free_port()}" for name in ("SASL_SSL", "SSL")}
    modules = {
        "plain": f'plain.PlainLoginModule required user_watcher="{PASSWORD}"',
        "scram-sha-512": "scram.ScramLoginModule required",
        "oauthbearer": "oauthbearer.OAuthBearerLoginModule required "
        'unsecuredLoginStringClaim_sub="broker"',
    }
    settings = {
        "ssl.keystore.type": "PEM",
        "ssl.keystore.location": folder / "broker.pem",
        "ssl.truststore.type": "PEM",
        "ssl.truststore.location": folder / "client.crt",
        "listener.name.ssl.ssl.client.auth": "required",
        "sasl.enabled.mechanisms": ",".join(modules).upper(),
        "connections.max.reauth.ms": 3_600_000,  # so that a session ends with its token
        **{
            f"listener.name.sasl_ssl.{name}.sasl.jaas.config": f"{JAVA_SECURITY}.{module};"
            for name, module in modules.items()
        },
    }
    with required(kafka_cluster(settings=settings, secure=listeners)) as cluster:
        client, info = cluster.admin(), ScramCredentialInfo(ScramMechanism.SCRAM_SHA_512, 4096)
        user = UserScramCredentialUpsertion("watcher", info, PASSWORD.encode())
        client.alter_user_scram_credentials([user])["watcher"].result()
        cluster.folder, cluster.listeners = folder, listeners
        yield cluster


def login(secure, mechanism):
    properties = {"ssl.ca.location": str(secure.folder / "broker.crt")}
    if mechanism is None:
        own = {"ssl.certificate.location": "client.crt", "ssl.key.location": "client.key"}
        properties |= {key: str(secure.folder / name) for key, name in own.items()}
        return properties | {"security.protocol": "SSL"}
    user = {"sasl.mechanism": mechanism, "sasl.username": "watcher", "sasl.password": PASSWORD}
    return properties | user | {"security.protocol": "SASL_SSL"}


def configure(folder, secure, properties):
    lines = "\n".join(f'{key} = "{value}"' for key, value in properties.items())
    (folder / "stallwatch.toml").write_text(f"{HURRIED}\n[connect.kafka]\n{lines}")
    return f"kafka://{secure.listeners[properties['security.protocol']]}"


@pytest.mark.parametrize("mechanism", ["PLAIN", "SCRAM-SHA-512", None])
def test_the_service_reads_and_publishes_with_a_login(secure, mechanism, tmp_path, service):
    broker, topic, now = (
        configure(tmp_path, secure, login(secure, mechanism)),
        Topic(secure),
        time.time(),
    )
    topic.put(busy_queue(now - 200, now, blocked_at=now - 20))
    alerts = Topic(secure)
    running = service(
        f"{broker}/{topic.name}", "--to", f"{broker}/{alerts.name}", "--record", "kept"
    )
    running.start().publishes("workers_stuck", "opened")
    running.wait_for(lambda: not running.metric("undelivered"), "the delivery")
    running.stop()
    assert story(alerts.lines())[0] == ("workers_stuck", "opened")
    assert "warning" not in running.log
    kept = (path for path in tmp_path.rglob("*") if path.is_file() and path.suffix != ".toml")
    assert not [path for path in kept if PASSWORD.encode() in path.read_bytes()]


@pytest.mark.parametrize(
    ("mistake", "words"),
    [
        ({"sasl.password": "wrong-pw"}, "Invalid username or password"),
        ({"ssl.ca.location": "probe"}, "certificate verify failed"),
    ],
)
def test_a_refused_login_or_an_unknown_certificate_is_named(secure, tmp_path, mistake, words):
    broker = configure(tmp_path, secure, login(secure, "PLAIN") | mistake)
    line = complaint("run", f"{broker}/metrics")
    assert words in line
    assert "-pw" not in line


@pytest.fixture
def no_aws(monkeypatch, tmp_path):
    """Nothing of this machine's own, and no look-up on the network."""
    for name in [name for name in os.environ if name.startswith("AWS_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    for name in ("AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE", "BOTO_CONFIG"):
        monkeypatch.setenv(name, str(tmp_path / "none"))


def test_an_iam_token_is_signed_for_the_brokers_region(no_aws, monkeypatch, caplog):
    with pytest.raises(UserError, match="no AWS credentials were found"):
        Tokens(MSK)
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", "dummy-id")
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "dummy-secret")
    with pytest.raises(UserError, match="set AWS_REGION"):
        Tokens(Address("kafka://localhost:9098/metrics"))
    token, expiry = (tokens := Tokens(MSK))(None)
    signed = parse_qs(urlsplit(base64.urlsafe_b64decode(f"{token}==").decode()).query)
    assert signed["X-Amz-Credential"][0].endswith("/eu-west-1/kafka-cluster/aws4_request")
    assert 600 < expiry - time.time() <= 900

    monkeypatch.delenv("AWS_ACCESS_KEY_ID")
    assert tokens(None)[0] == token  # it may well last until the credentials are back
    assert "retrying" in caplog.text


def test_tokens_reach_the_broker_and_are_renewed(secure, no_aws, monkeypatch):
    def unsigned_jwt(region):
        """Only MSK can check AWS's tokens. Apache Kafka takes these."""
        parts = [{"alg": "none"}, {"sub": "watcher", "exp": (expiry := time.time() + 8)}]
        encoded = (base64.urlsafe_b64encode(json.dumps(p).encode()).decode() for p in parts)
        return "".join(f"{part.rstrip('=')}." for part in encoded), expiry * 1000

    monkeypatch.setattr(MSKAuthTokenProvider, "generate_auth_token", unsigned_jwt)
    monkeypatch.setenv("AWS_REGION", "eu-west-1")
    trust = {"ssl.ca.location": str(secure.folder / "broker.crt")}
    connect = Connections(kafka=trust | {"sasl.mechanism": "AWS_MSK_IAM"})
    topic = Topic(secure)
    topic.url = f"kafka://{secure.listeners['SASL_SSL']}/{topic.name}"
    writer, reader = (
        TopicWriter(topic.url, Settings(connect=connect)),
        Reader(topic, connect=connect),
    )
    writer.write([Entry(b"", encode(depth(time.time(), 1)))])
    expired = time.time() + 10
    while time.time() < expired:
        assert reader.catch_up() == [1]
    writer.write([Entry(b"", encode(depth(time.time(), 2)))])
    assert reader.catch_up() == [1, 2]
    reader.feed.close()
    writer.close()
