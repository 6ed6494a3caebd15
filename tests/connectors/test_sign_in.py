"""Logins and ACLs on a real broker, with an issuer on loopback."""

import base64
import sys
import time
from contextlib import closing
from pathlib import Path

import pytest
from kafka.admin import ACL, ACLOperation, ACLPermissionType, ResourcePattern, ResourceType

from attrwalk_stream.connectors.kafka.consumer import KafkaSource
from attrwalk_stream.connectors.kafka.security import security_options
from attrwalk_stream.connectors.kafka.topic import Topic
from attrwalk_stream.errors import AttrwalkError, BrokerAwayError
from attrwalk_stream.settings import Settings
from tests.support.broker import PASSWORD, USER, event, send
from tests.support.servers import eventually
from tests.support.stand_ins import Issuer


@pytest.fixture
def environment(monkeypatch):
    def given(variables):
        for name, value in variables.items():
            monkeypatch.setenv(name, str(value))

    return given


def test_a_topic_is_read_across_a_tokens_expiry_and_no_secret_is_shown(attrwalk, broker, topic, environment):
    send(topic, [event("a", "b")])
    secure = Topic(broker.secure_address, topic.name)
    with Issuer(seconds=3) as issuer:
        with pytest.MonkeyPatch.context() as patch:
            for name, value in (issuer.environment(broker.certificate) | {"ATTRWALK_KAFKA_SCOPE": "kafka"}).items():
                patch.setenv(name, value)
            result = attrwalk("run", secure, "--no-prefect", "--until-caught-up")
            with closing(KafkaSource([secure], Settings(), None, {}, until_caught_up=False)) as source:
                expired, batches = time.monotonic() + issuer.seconds, []
                while time.monotonic() < expired:
                    batches.append(source.next_batch())
                patch.undo()  # for the producer, which does not sign in
                send(topic, [event("b", "c")])
                environment(issuer.environment(broker.certificate))
                assert eventually(lambda: source.next_batch().records["dst"].to_pylist(), 20) == ["c"]
        assert not any(batch.is_stalled for batch in batches)
        assert len(issuer.tokens) > 1
        assert issuer.forms[0]["scope"] == "kafka"
        shown = (result.out + result.err).encode() + b"".join(map(Path.read_bytes, Path("attrwalk-store").iterdir()))
        assert not any(secret.encode() in shown for secret in (issuer.SECRET, *issuer.tokens))
        environment({"ATTRWALK_KAFKA_CLIENT_SECRET": "wrong-one"})
        refusal = attrwalk.refusal("run", secure)
    assert "invalid_client" in refusal
    assert "wrong-one" not in refusal


def test_a_token_serves_until_it_expires_while_its_issuer_is_down(environment, monkeypatch):
    with Issuer(seconds=100) as issuer:
        environment(issuer.environment(""))
        tokens, issuer.is_down, now = security_options()["sasl_oauth_token_provider"], True, time.time()
        monkeypatch.setattr(time, "time", lambda: now + 90)
        assert [tokens.token()] == issuer.tokens
        monkeypatch.setattr(time, "time", lambda: now + 101)
        with pytest.raises(BrokerAwayError, match="no token issuer answers"):
            security_options()
        issuer.is_down = False
        assert tokens.token() == issuer.tokens[1]


@pytest.mark.parametrize("allowed", [ACLOperation.WRITE, None], ids=["only to describe", "nothing"])
def test_a_topic_that_an_acl_denies_is_not_called_missing(attrwalk, broker, topic, environment, allowed):
    send(topic, [event("a", "b")])
    who, resource = f"User:{USER if allowed else 'other'}", ResourcePattern(ResourceType.TOPIC, topic.name)
    with closing(topic.admin()) as admin:
        admin.create_acls([ACL(who, "*", allowed or ACLOperation.READ, ACLPermissionType.ALLOW, resource)])
    login = {"USERNAME": USER, "PASSWORD": PASSWORD, "CA_FILE": broker.certificate}
    environment({f"ATTRWALK_KAFKA_{name}": value for name, value in login.items()})
    secure = Topic(broker.secure_address, topic.name)
    refusal = eventually(lambda: (result := attrwalk.attempt("preview", secure)).code and result.err, 20)
    assert "is denied" in refusal
    assert topic.name in refusal.splitlines()[-1]


def test_amazons_signer_makes_the_token_for_msk(environment, tmp_path):
    made_up = {"AWS_ACCESS_KEY_ID": "AKIDEXAMPLE", "AWS_SECRET_ACCESS_KEY": "made-up", "AWS_REGION": "eu-west-1"}
    nothing_else = {"AWS_EC2_METADATA_DISABLED": "true", "AWS_CONFIG_FILE": tmp_path / "none"}
    environment(made_up | nothing_else | {"ATTRWALK_KAFKA_SASL_MECHANISM": "AWS_MSK_IAM"})
    options = security_options()
    assert (options["security_protocol"], options["sasl_mechanism"]) == ("SASL_SSL", "OAUTHBEARER")
    url = base64.urlsafe_b64decode(options["sasl_oauth_token_provider"].token() + "==").decode()
    assert url.startswith("https://kafka.eu-west-1.amazonaws.com/?Action=kafka-cluster%3AConnect")
    assert "X-Amz-Credential=AKIDEXAMPLE" in url
    assert "made-up" not in url


@pytest.mark.parametrize(("mechanism", "advice"), [("GSSAPI", r"\[kerberos\]"), ("OAUTHBEARER", "TOKEN_URL")])
def test_a_login_says_what_it_lacks(environment, monkeypatch, mechanism, advice):
    monkeypatch.setitem(sys.modules, "gssapi", None)
    environment({"ATTRWALK_KAFKA_SASL_MECHANISM": mechanism})
    with pytest.raises(AttrwalkError, match=advice):
        security_options()
