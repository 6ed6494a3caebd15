"""Reads secrets from the environment, and opens HTTP clients for the services that need them."""

import ssl
from pathlib import Path

import httpx
from pydantic import SecretStr, ValidationError
from pydantic_settings import BaseSettings

from attrwalk_stream.errors import InputError

TIMEOUT_SECONDS = 5.0


def from_environment[Variables: BaseSettings](kind: type[Variables]) -> Variables:
    """Read a group of variables. An error names the variable, and never its value."""
    try:
        return kind()
    except ValidationError as error:
        first = error.errors()[0]
        raise InputError(f"{kind.model_config['env_prefix']}{str(first['loc'][0]).upper()}: {first['msg']}") from None


def http_client(
    url: str,
    ca_file: Path | None,
    cert_file: Path | None = None,
    key_file: Path | None = None,
    key_password: SecretStr | None = None,
) -> httpx.Client:
    """Return a client for the service at `url`. It follows no redirect, which could take a secret elsewhere."""
    try:
        tls = ssl.create_default_context(cafile=ca_file)
        if cert_file:
            tls.load_cert_chain(cert_file, key_file, key_password.get_secret_value() if key_password else "")
    except ssl.SSLError as error:
        raise InputError(f"TLS for {url} cannot be set up: {error.reason or error}") from None
    return httpx.Client(verify=tls, timeout=TIMEOUT_SECONDS)
