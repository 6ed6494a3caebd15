"""Fetches schemas from a registry that has Confluent's REST API. Its secrets come from the environment alone."""

from typing import Any, NamedTuple
from urllib.parse import quote

import httpx
from pydantic import FilePath, SecretStr
from pydantic_settings import BaseSettings, SettingsConfigDict

from attrwalk_stream.errors import BrokerAwayError, InputError, SourceError
from attrwalk_stream.system.secure_http import from_environment, http_client

PREFIX = "ATTRWALK_REGISTRY_"
NOT_FOUND = (40401, 40402, 40403)
"""The registry's own codes for an unknown subject, version and schema. Any other 404 is from something else."""


class _Login(BaseSettings):
    model_config = SettingsConfigDict(env_prefix=PREFIX, env_ignore_empty=True)

    username: str | None = None
    password: SecretStr | None = None
    token: SecretStr | None = None
    ca_file: FilePath | None = None
    cert_file: FilePath | None = None
    key_file: FilePath | None = None
    key_password: SecretStr | None = None


class Schema(NamedTuple):
    type: str  # AVRO, PROTOBUF or JSON
    text: str
    references: dict[str, str]  # the text of all schemas that it needs, by name, each after those that it needs itself


class UnknownSchemaError(Exception):
    """The registry has answered that it does not have a schema."""


class Registry:
    def __init__(self, url: str) -> None:
        self._url, login = url, from_environment(_Login)
        if bool(login.username) != bool(login.password) or (login.username and login.token):
            raise InputError(f"give either {PREFIX}USERNAME and {PREFIX}PASSWORD, or {PREFIX}TOKEN")
        self._http = http_client(url, login.ca_file, login.cert_file, login.key_file, login.key_password)
        self._http.base_url = httpx.URL(url)
        self._http.headers["Accept"] = "application/vnd.schemaregistry.v1+json, application/json"
        if login.username and login.password:
            self._http.auth = httpx.BasicAuth(login.username, login.password.get_secret_value())
        elif login.token:
            self._http.headers["Authorization"] = f"Bearer {login.token.get_secret_value().strip()}"

    def close(self) -> None:
        self._http.close()

    def schema(self, identity: int | str) -> Schema:
        """Return the schema with this id or GUID. Protobuf's text is a serialized file descriptor, in Base64."""
        path = f"schemas/{'ids' if isinstance(identity, int) else 'guids'}/{identity}"
        answer, query = self._get(path, {}), {}
        if (kind := answer.get("schemaType") or "AVRO") == "PROTOBUF":
            answer = self._get(path, query := {"format": "serialized"})
        references: dict[str, str] = {}
        seen = set()

        def follow(schema: dict[str, Any]) -> None:
            for reference in schema.get("references") or ():
                if (name := reference["name"]) not in seen:
                    seen.add(name)
                    place = f"subjects/{quote(reference['subject'], safe='')}/versions/{reference['version']}"
                    follow(found := self._get(place, query | {"deleted": "true"}))
                    references[name] = found["schema"]

        if kind != "JSON":  # which can be read without its schema
            follow(answer)
        return Schema(kind, answer["schema"], references)

    def _get(self, path: str, query: dict[str, str]) -> dict[str, Any]:
        try:
            response = self._http.get(path, params=query)
        except httpx.HTTPError as error:
            cause = str(error) if isinstance(error, httpx.ConnectError) else type(error).__name__
            advice = f"; see {PREFIX}CA_FILE" if "CERTIFICATE_VERIFY" in cause else ""
            raise BrokerAwayError(f"no schema registry answers at {self._url} ({cause}){advice}") from None
        if response.status_code in (401, 403):
            raise SourceError(
                f"the schema registry at {self._url} refused access with status {response.status_code}; "
                f"check {PREFIX}USERNAME and _PASSWORD, or _TOKEN"
            )
        try:
            answer = dict(response.json())
        except ValueError, TypeError:
            answer = {}
        if response.status_code == 404 and answer.get("error_code") in NOT_FOUND:
            raise UnknownSchemaError
        if not (response.is_success and isinstance(answer.get("schema"), str)):
            raise BrokerAwayError(f"no schema registry answers at {self._url} (status {response.status_code})")
        return answer
