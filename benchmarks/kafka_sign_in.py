"""The main job with OAUTHBEARER across many tokens, and a short one with each other login that a broker can check here.

Kerberos needs the extra `kerberos` and MIT's KDC, which Debian has as krb5-kdc and krb5-admin-server.

python -m benchmarks.kafka_sign_in
"""

import os
import subprocess
from contextlib import closing, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

from kafka.admin import ScramMechanism, UserScramCredentialUpsertion

from attrwalk_stream.connectors.kafka.topic import Topic
from benchmarks.brokers import catch_up, main_job
from tests.support.broker import PASSWORD, USER, Broker, event, free_port, send
from tests.support.stand_ins import Issuer

TOKEN_SECONDS = 4
KERBEROS = """
[libdefaults]
default_realm = TEST
dns_lookup_kdc = false
dns_lookup_realm = false
dns_canonicalize_hostname = false
qualify_shortname = ""
rdns = false
[realms]
TEST = {{
kdc = 127.0.0.1:{port}
kdc_listen = 127.0.0.1:{port}
kdc_tcp_listen = 127.0.0.1:{port}
database_name = {folder}/principals
key_stash_file = {folder}/stash
}}
"""


def signed_in(**variables):
    return patch.dict(os.environ, {f"ATTRWALK_KAFKA_{name}": str(value) for name, value in variables.items()})


@contextmanager
def running_kdc(folder):
    (file := folder / "krb5.conf").write_text(KERBEROS.format(port=free_port(), folder=folder))
    variables = {"KRB5_CONFIG": str(file), "KRB5_KDC_PROFILE": str(file), "KRB5CCNAME": f"{folder}/tickets"}
    variables |= {
        "KRB5_CLIENT_KTNAME": f"{folder}/client.keytab",
        "JAVA_TOOL_OPTIONS": f"-Djava.security.krb5.conf={file}",
    }
    with patch.dict(os.environ, variables):
        subprocess.run(["kdb5_util", "create", "-s", "-P", PASSWORD], check=True, capture_output=True)
        for principal, keytab in (("kafka/localhost", "broker"), (USER, "client")):
            for query in (f"addprinc -randkey {principal}", f"ktadd -k {folder}/{keytab}.keytab {principal}"):
                subprocess.run(["kadmin.local", "-q", query], check=True, capture_output=True)
        with subprocess.Popen(["krb5kdc", "-n"]) as kdc:
            try:
                yield
            finally:
                kdc.terminate()


def with_more_logins(broker):
    """Adds SCRAM, a listener for Kerberos and one for client certificates. Returns the ports of those two."""
    kerberos, mutual = free_port(), free_port()
    listeners = f"PLAINTEXT://{broker.address},SASL_SSL://{broker.secure_address},SSL://127.0.0.1:{mutual}"
    scram = "sasl.jaas.config=org.apache.kafka.common.security.scram.ScramLoginModule required;"
    keytab = f'useKeyTab=true storeKey=true keyTab="{broker.folder}/broker.keytab" principal="kafka/localhost@TEST"'
    lines = [
        f"listeners={listeners},GSS://127.0.0.1:{kerberos},CONTROLLER://127.0.0.1:@CONTROLLER@",
        f"advertised.listeners={listeners},GSS://localhost:{kerberos}",
        "listener.security.protocol.map=GSS:SASL_PLAINTEXT,CONTROLLER:PLAINTEXT,PLAINTEXT:PLAINTEXT,"
        "SSL:SSL,SASL_SSL:SASL_SSL",
        "sasl.enabled.mechanisms=OAUTHBEARER,SCRAM-SHA-256,SCRAM-SHA-512",
        *(f"listener.name.sasl_ssl.scram-sha-{bits}.{scram}" for bits in (256, 512)),
        "listener.name.ssl.ssl.client.auth=required",
        f"ssl.truststore.type=PEM\nssl.truststore.location={broker.certificate}",
        "listener.name.gss.sasl.enabled.mechanisms=GSSAPI\nsasl.kerberos.service.name=kafka",
        f"listener.name.gss.gssapi.sasl.jaas.config=com.sun.security.auth.module.Krb5LoginModule required {keytab};",
    ]
    with (broker.folder / "extra.properties").open("a") as file:
        file.write("\n".join(lines) + "\n")
    return kerberos, mutual


def try_each_login(broker, kerberos, mutual):
    send(topic := Topic(broker.address, "short"), [event("a", "b")])
    trusting, logins = {"CA_FILE": broker.certificate}, {}
    for bits in (256, 512):
        with closing(topic.admin()) as admin:
            mechanism = ScramMechanism[f"SCRAM_SHA_{bits}"]
            admin.alter_user_scram_credentials([UserScramCredentialUpsertion(USER, mechanism, PASSWORD)])
        login = {"SASL_MECHANISM": f"SCRAM-SHA-{bits}", "USERNAME": USER, "PASSWORD": PASSWORD}
        logins[f"SCRAM-SHA-{bits}"] = broker.secure_address, trusting | login
    own = {"CERT_FILE": broker.certificate, "KEY_FILE": broker.folder / "key.pem"}
    logins["A client certificate"] = f"127.0.0.1:{mutual}", trusting | own
    logins["Kerberos"] = f"localhost:{kerberos}", {"SASL_MECHANISM": "GSSAPI", "SECURITY_PROTOCOL": "SASL_PLAINTEXT"}
    for name, (servers, variables) in logins.items():
        with signed_in(**variables):
            assert catch_up(Topic(servers, topic.name), broker.folder / name)["events"] == 1
        print(f"{name} works.", flush=True)


if __name__ == "__main__":
    with TemporaryDirectory() as scratch, running_kdc(Path(scratch)):
        ports = with_more_logins(broker := Broker(Path(scratch)))
        try:
            broker.start()
            try_each_login(broker, *ports)
            with Issuer(TOKEN_SECONDS) as issuer, patch.dict(os.environ, issuer.environment(broker.certificate)):
                status = main_job(broker.secure_address, Path(scratch))
        finally:
            broker.kill()
    assert status["seconds"] > TOKEN_SECONDS
    print(f"OAUTHBEARER: {status['events']:,} events in {status['seconds']:.0f} s, on tokens of {TOKEN_SECONDS} s.")
