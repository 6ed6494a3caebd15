"""TLS and SASL for Kafka, configured only by environment variables to keep secrets out of files, flags and Prefect."""

from typing import Any, Literal

from pydantic import FilePath, SecretStr, ValidationError
from pydantic_settings import BaseSettings, SettingsConfigDict

from attrwalk_stream.errors import InputError

PREFIX = "ATTRWALK_KAFKA_"


class _Security(BaseSettings):
    model_config = SettingsConfigDict(env_prefix=PREFIX, env_ignore_empty=True)

    security_protocol: Literal["PLAINTEXT", "SSL", "SASL_PLAINTEXT", "SASL_SSL"] | None = None
    sasl_mechanism: Literal["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"] = "PLAIN"
    username: str | None = None
    password: SecretStr | None = None
    ca_file: FilePath | None = None
    cert_file: FilePath | None = None
    key_file: FilePath | None = None
    key_password: SecretStr | None = None


def security_options() -> dict[str, Any]:
    """Return kafka-python's security options. A password is sent over TLS unless another protocol is set."""
    try:
        given = _Security()
    except ValidationError as error:
        first = error.errors()[0]
        raise InputError(f"{PREFIX}{str(first['loc'][0]).upper()}: {first['msg']}") from None
    files = {"ssl_cafile": given.ca_file, "ssl_certfile": given.cert_file, "ssl_keyfile": given.key_file}
    options: dict[str, Any] = {name: str(path) for name, path in files.items() if path}
    has_login = given.username or given.password
    protocol = given.security_protocol or ("SASL_SSL" if has_login else "SSL" if options else "PLAINTEXT")
    if given.key_password:
        options["ssl_password"] = given.key_password.get_secret_value()
    if protocol.startswith("SASL"):
        if not (given.username and given.password):
            raise InputError(f"{protocol} needs both {PREFIX}USERNAME and {PREFIX}PASSWORD")
        options |= {"sasl_mechanism": given.sasl_mechanism, "sasl_plain_username": given.username}
        options["sasl_plain_password"] = given.password.get_secret_value()
    return options | {"security_protocol": protocol}
