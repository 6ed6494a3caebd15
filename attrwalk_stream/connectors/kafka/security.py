"""TLS and SASL for Kafka, configured only by environment variables to keep secrets out of files, flags and Prefect."""

import os
from functools import cache
from typing import Any, Literal

from pydantic import FilePath, SecretStr
from pydantic_settings import BaseSettings, SettingsConfigDict

from attrwalk_stream.connectors.kafka.tokens import ClientCredentials, MskTokens, Tokens
from attrwalk_stream.errors import InputError, SourceError
from attrwalk_stream.system.secure_http import from_environment

PREFIX = "ATTRWALK_KAFKA_"


class _Security(BaseSettings):
    model_config = SettingsConfigDict(env_prefix=PREFIX, env_ignore_empty=True, frozen=True)

    security_protocol: Literal["PLAINTEXT", "SSL", "SASL_PLAINTEXT", "SASL_SSL"] | None = None
    sasl_mechanism: Literal["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512", "OAUTHBEARER", "AWS_MSK_IAM", "GSSAPI"] = "PLAIN"
    username: str | None = None
    password: SecretStr | None = None
    ca_file: FilePath | None = None
    cert_file: FilePath | None = None
    key_file: FilePath | None = None
    key_password: SecretStr | None = None
    token_url: str | None = None
    token_ca_file: FilePath | None = None
    client_id: str | None = None
    client_secret: SecretStr | None = None
    scope: str | None = None
    audience: str | None = None
    extensions: str | None = None
    kerberos_service: str = "kafka"


def security_options() -> dict[str, Any]:
    """Return kafka-python's security options. A login goes over TLS unless another protocol is set."""
    given = from_environment(_Security)
    files = {"ssl_cafile": given.ca_file, "ssl_certfile": given.cert_file, "ssl_keyfile": given.key_file}
    options: dict[str, Any] = {name: str(path) for name, path in files.items() if path}
    is_chosen = "sasl_mechanism" in given.model_fields_set
    mechanism = "OAUTHBEARER" if given.token_url and not is_chosen else given.sasl_mechanism
    has_login = given.username or given.password or mechanism in ("OAUTHBEARER", "AWS_MSK_IAM", "GSSAPI")
    protocol = given.security_protocol or ("SASL_SSL" if has_login else "SSL" if options else "PLAINTEXT")
    if given.key_password:
        options["ssl_password"] = given.key_password.get_secret_value()
    if protocol.startswith("SASL"):
        options |= _login(given, mechanism, protocol)
    return options | {"security_protocol": protocol}


def _login(given: _Security, mechanism: str, protocol: str) -> dict[str, Any]:
    if mechanism in ("OAUTHBEARER", "AWS_MSK_IAM"):
        region = os.environ.get("AWS_REGION") or os.environ.get("AWS_DEFAULT_REGION")
        tokens = _issued_tokens(given) if mechanism == "OAUTHBEARER" else _msk_tokens(region)
        tokens.current()  # kafka-python would show a failure here only as a timeout
        return {"sasl_mechanism": "OAUTHBEARER", "sasl_oauth_token_provider": tokens}
    if mechanism == "GSSAPI":
        _require_kerberos_ticket()
        return {"sasl_mechanism": mechanism, "sasl_kerberos_service_name": given.kerberos_service}
    if not (given.username and given.password):
        raise InputError(f"{protocol} needs both {PREFIX}USERNAME and {PREFIX}PASSWORD")
    login = {"sasl_plain_username": given.username, "sasl_plain_password": given.password.get_secret_value()}
    return login | {"sasl_mechanism": mechanism}


@cache  # so that all of a process's clients share one token
def _issued_tokens(given: _Security) -> Tokens:
    if not (given.token_url and given.client_id and given.client_secret):
        raise InputError(f"OAUTHBEARER needs {PREFIX}TOKEN_URL, {PREFIX}CLIENT_ID and {PREFIX}CLIENT_SECRET")
    if not given.token_url.startswith(("https://", "http://")):
        raise InputError(f"{PREFIX}TOKEN_URL must start with https://")
    pairs = [pair.strip().partition("=") for pair in given.extensions.split(",")] if given.extensions else []
    if not all(name and value for name, _, value in pairs):
        raise InputError(f"{PREFIX}EXTENSIONS: write pairs such as logicalCluster=lkc-1,identityPoolId=pool-1")
    asked = {name: value for name, value in (("scope", given.scope), ("audience", given.audience)) if value}
    extensions = {name: value for name, _, value in pairs}
    return ClientCredentials(
        given.token_url, given.client_id, given.client_secret, given.token_ca_file, asked, extensions
    )


@cache
def _msk_tokens(region: str | None) -> Tokens:
    if not region:
        raise InputError("AWS_MSK_IAM needs the cluster's region in AWS_REGION")
    return MskTokens(region)


def _require_kerberos_ticket() -> None:
    try:
        import gssapi
    except ImportError:
        raise InputError("Kerberos needs `pip install 'attrwalk-stream[kerberos]'`") from None
    try:
        has_ticket = gssapi.Credentials(usage="initiate").lifetime != 0
    except gssapi.exceptions.GSSError:
        has_ticket = False
    if not has_ticket:
        raise SourceError("there is no valid Kerberos ticket; run kinit, or name a keytab in KRB5_CLIENT_KTNAME")
