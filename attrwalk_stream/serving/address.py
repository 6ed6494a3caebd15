"""The address that the server listens on, and its access rules."""

import ipaddress
import os
import socket
from collections.abc import Sequence
from dataclasses import dataclass

from attrwalk_stream.errors import InputError

TOKEN_VARIABLE, SHORTEST_TOKEN = "ATTRWALK_TOKEN", 16


@dataclass(frozen=True)
class Address:
    port: int
    host: str = "127.0.0.1"
    allowed_hosts: Sequence[str] = ()
    """Additional host names for the server, such as a proxy's."""

    @property
    def token(self) -> str:
        """The token, read only from the environment: flags show in process lists, and Prefect stores parameters."""
        return os.environ.get(TOKEN_VARIABLE, "").strip()

    @property
    def is_loopback(self) -> bool:
        try:
            return ipaddress.ip_address(self.host).is_loopback
        except ValueError:
            return self.host == "localhost"

    @property
    def names(self) -> set[str]:
        own = () if self.is_loopback else (socket.gethostname(),)
        return {name.lower() for name in ("localhost", "127.0.0.1", "::1", self.host, *own, *self.allowed_hosts)}

    def bound(self) -> socket.socket:
        if not self.token and (not self.is_loopback or self.allowed_hosts):
            raise InputError(f"others could reach this server, so it needs a token: set {TOKEN_VARIABLE} to a secret")
        if 0 < len(self.token) < SHORTEST_TOKEN:
            raise InputError(f"{TOKEN_VARIABLE} must have at least {SHORTEST_TOKEN} characters")
        try:
            listener = socket.create_server(
                (self.host, self.port), family=socket.AF_INET6 if ":" in self.host else socket.AF_INET
            )
        except (OSError, OverflowError) as error:
            cause = str(getattr(error, "strerror", error)).partition(" (while")[0]
            raise InputError(
                f"cannot listen on {self.host}, port {self.port}: {cause}; see --port and --host"
            ) from None
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # or each answer waits 40 ms for its body
        return listener
