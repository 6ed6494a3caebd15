"""Gets and renews the tokens of OAUTHBEARER: from an OAuth issuer, or signed for Amazon MSK."""

import threading
import time
from pathlib import Path
from urllib.parse import quote_plus

import httpx
from kafka.errors import KafkaConnectionError
from kafka.net.sasl.oauth import AbstractTokenProvider
from pydantic import SecretStr

from attrwalk_stream.errors import BrokerAwayError, InputError, SourceError
from attrwalk_stream.formats.opening import name_of
from attrwalk_stream.system.secure_http import http_client

RENEWED_AFTER = 0.5
"""The share of a token's life. A connection signs in again near the end of that life, and must get a new token then."""
USUAL_SECONDS = 60.0
"""A token's life, where its issuer does not state it."""
RETRY_SECONDS = 5.0
OAUTH_ERRORS = ("invalid_request", "invalid_client", "invalid_scope", "unauthorized_client", "unsupported_grant_type")
"""Only these are repeated in a message, because an issuer's other words may quote the request."""


class Tokens(AbstractTokenProvider):  # type: ignore[misc]
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._token, self._renew_at, self._expires_at = "", 0.0, 0.0

    def current(self) -> str:
        """Return a valid token. While the issuer is away, the last one serves until it expires."""
        with self._lock:
            if (now := time.time()) >= self._renew_at:
                try:
                    self._token, seconds = self._new()
                    self._renew_at, self._expires_at = now + RENEWED_AFTER * seconds, now + seconds
                except BrokerAwayError:
                    if time.time() >= self._expires_at:
                        raise
                    self._renew_at = min(time.time() + RETRY_SECONDS, self._expires_at)
            return self._token

    def token(self) -> str:
        """Called by kafka-python for each sign-in, where any other error than its own would not be retried."""
        try:
            return self.current()
        except SourceError as error:
            raise KafkaConnectionError(str(error)) from None

    def _new(self) -> tuple[str, float]:
        """Return a new token, and the seconds for which it is valid."""
        raise NotImplementedError


class ClientCredentials(Tokens):
    """OAuth's client credentials grant: RFC 6749, section 4.4."""

    def __init__(
        self,
        url: str,
        client_id: str,
        secret: SecretStr,
        ca_file: Path | None,
        asked: dict[str, str],
        extensions: dict[str, str],
    ) -> None:
        super().__init__()
        self._url, self._ca_file, self._extensions = url, ca_file, extensions
        self._form = {"grant_type": "client_credentials", **asked}
        self._login = httpx.BasicAuth(quote_plus(client_id), quote_plus(secret.get_secret_value()))

    def extensions(self) -> dict[str, str]:
        return self._extensions

    def _new(self) -> tuple[str, float]:
        issuer = name_of(self._url)
        try:
            with http_client(issuer, self._ca_file) as http:
                response = http.post(self._url, data=self._form, auth=self._login)
        except (httpx.HTTPError, httpx.InvalidURL) as error:
            cause = str(error) if isinstance(error, httpx.ConnectError) else type(error).__name__
            raise BrokerAwayError(f"no token issuer answers at {issuer} ({cause})") from None
        try:
            answer = dict(response.json())
            seconds = float(answer.get("expires_in") or USUAL_SECONDS)
        except ValueError, TypeError:
            answer, seconds = {}, 0.0
        if response.status_code in (400, 401, 403):
            cause = answer["error"] if answer.get("error") in OAUTH_ERRORS else f"status {response.status_code}"
            raise SourceError(
                f"{issuer} refused a token ({cause}); check ATTRWALK_KAFKA_CLIENT_ID, _CLIENT_SECRET and _SCOPE"
            )
        if not (response.is_success and isinstance(answer.get("access_token"), str)):
            raise BrokerAwayError(f"no token issuer answers at {issuer} (status {response.status_code})")
        return answer["access_token"], seconds


class MskTokens(Tokens):
    """Amazon's signer makes these from the credentials that boto3 finds."""

    def __init__(self, region: str) -> None:
        super().__init__()
        self._region = region

    def _new(self) -> tuple[str, float]:
        try:
            from aws_msk_iam_sasl_signer.MSKAuthTokenProvider import generate_auth_token
            from botocore.exceptions import BotoCoreError, ClientError
        except ImportError:
            raise InputError("AWS_MSK_IAM needs `pip install 'attrwalk-stream[msk]'`") from None
        try:
            token, expires_ms = generate_auth_token(self._region)
        except AttributeError, ValueError:  # the signer's answers to missing credentials
            raise SourceError("AWS_MSK_IAM finds no AWS credentials; give them as for the AWS command line") from None
        except (BotoCoreError, ClientError) as error:
            raise BrokerAwayError(f"AWS credentials cannot be had at the moment ({type(error).__name__})") from None
        return token, expires_ms / 1_000 - time.time()
