"""Opens kafka-python's clients, and turns their errors into messages for users."""

import ssl
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from queue import SimpleQueue
from typing import Any

from kafka import KafkaAdminClient
from kafka.errors import (
    AuthorizationError,
    KafkaError,
    LeaderNotAvailableError,
    RetriableError,
    SaslAuthenticationFailedError,
    UnsupportedSaslMechanismError,
)
from kafka.net.compat import KafkaNetClient

from attrwalk_stream.connectors.kafka.security import PREFIX, security_options
from attrwalk_stream.errors import BrokerAwayError, SourceError

CONNECT_TIMEOUT_MS = 5_000


def open_client(kind: Callable[..., Any], servers: str, **options: Any) -> Any:
    """Return a consumer, producer or admin client that has reached the cluster through one of the `servers`."""
    options = security_options() | options
    return _through(_first_to_answer(servers.split(",")), kind, options)


def _through(server: str, kind: Callable[..., Any], options: dict[str, Any]) -> Any:
    networks = []

    def network(**config: Any) -> Any:
        networks.append(KafkaNetClient(**config))
        return networks[-1]

    timing = {"bootstrap_timeout_ms": CONNECT_TIMEOUT_MS, "reconnect_backoff_max_ms": 1_000}
    try:
        return kind(bootstrap_servers=server, kafka_client=network, **timing, **options)
    except Exception:
        for opened in networks:  # a client that fails to start leaves its thread running
            opened.close()
        raise


def _first_to_answer(servers: list[str]) -> str:
    """Try all servers at once, because kafka-python spends its whole timeout on one that hangs."""
    if len(servers) == 1:
        return servers[0]
    outcomes: SimpleQueue[str | Exception] = SimpleQueue()

    def attempt(server: str) -> None:
        try:
            _through(server, KafkaAdminClient, security_options()).close()
            outcomes.put(server)
        except Exception as error:
            outcomes.put(error)

    for server in servers:
        threading.Thread(target=attempt, args=[server], daemon=True).start()
    errors = []
    for _ in servers:
        if isinstance(outcome := outcomes.get(), str):
            return outcome
        errors.append(outcome)
    raise min(errors, key=lambda error: isinstance(error, RetriableError))  # a refusal says more than a timeout


@contextmanager
def explaining_errors(servers: str, address: str) -> Iterator[None]:
    """Turn kafka-python's errors into a `SourceError`, which is a `BrokerAwayError` if it may pass by itself."""
    try:
        yield
    except SaslAuthenticationFailedError:
        raise SourceError(f"{servers} refused the login; check the variables {PREFIX}*") from None
    except UnsupportedSaslMechanismError:
        raise SourceError(f"{servers} does not offer this kind of login; see {PREFIX}SASL_MECHANISM") from None
    except AuthorizationError as error:
        raise SourceError(f"access to {address} is denied by the broker's ACLs ({error.message})") from None
    except LeaderNotAvailableError:
        raise BrokerAwayError(f"a partition at {address} has no leader") from None
    except RetriableError:
        secured = security_options()["security_protocol"] != "PLAINTEXT"
        doubt = f", or it does not accept the TLS and login of {PREFIX}*" if secured else ""
        raise BrokerAwayError(f"no Kafka broker answers at {servers}{doubt}") from None
    except ssl.SSLError as error:
        raise SourceError(f"TLS for {servers} cannot be set up: {error.reason or error}") from None
    except KafkaError as error:
        raise SourceError(f"{address}: {error}") from None
