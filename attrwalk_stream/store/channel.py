"""Requests from other processes to a store's writer: one per loopback connection, authenticated by a token."""

import hmac
import secrets
import socket
import socketserver
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import msgspec

from attrwalk_stream import errors
from attrwalk_stream.store.lock import Writer
from attrwalk_stream.store.schema import FORMAT

TOKEN_SECONDS = 5
_TABLE = 1

type Perform = Callable[[str, dict[str, Any]], Any]


def _packed(table: Any) -> msgspec.msgpack.Ext:
    from attrwalk_stream.system.arrow_bytes import to_bytes

    return msgspec.msgpack.Ext(_TABLE, to_bytes(table))


def _unpacked(_: int, data: memoryview) -> Any:
    from attrwalk_stream.system.arrow_bytes import from_bytes

    return from_bytes(bytes(data))


def _send(connection: socket.socket, value: Any) -> None:
    connection.sendall(msgspec.msgpack.encode(value, enc_hook=_packed))
    connection.shutdown(socket.SHUT_WR)


def _received(data: bytes) -> Any:
    return msgspec.msgpack.decode(data, ext_hook=_unpacked)


class Listener(socketserver.ThreadingTCPServer):
    daemon_threads = True
    request_queue_size = 64

    def __init__(self, perform: Perform) -> None:
        super().__init__(("127.0.0.1", 0), _Request)
        self.perform, self.token, self.port = perform, secrets.token_hex(32), self.server_address[1]
        threading.Thread(target=self.serve_forever, args=[0.05], daemon=True).start()

    def close(self) -> None:
        self.shutdown()
        self.server_close()


class _Request(socketserver.StreamRequestHandler):
    server: Listener
    timeout = TOKEN_SECONDS

    def handle(self) -> None:
        with suppress(OSError):  # the client disconnected
            token = self.server.token.encode()
            if not hmac.compare_digest(self.rfile.read(len(token)), token):
                return
            self.connection.settimeout(None)
            name, arguments = _received(self.rfile.read())
            try:
                answer = {"value": self.server.perform(name, arguments)}
            except errors.AttrwalkError as error:
                answer = {"error": type(error).__name__, "message": str(error)}
            except Exception as error:  # a dropped connection would look as if the writer had stopped
                answer = {"error": "StoreError", "message": f"the store's writer failed to {name}: {error!r}"}
            _send(self.connection, answer)


def ask(writer: Writer, name: str, timeout: float | None = None, /, **arguments: Any) -> Any:
    """Send a request to the writer and return its answer.

    Raises `WriterGoneError` if the writer stops without answering, and `TimeoutError` after `timeout` seconds.
    """
    if writer.format != FORMAT:
        raise errors.StoreError(
            f"the store's writer, process {writer.pid}, runs another release; restart it with this one"
        )
    try:
        connection = socket.create_connection(("127.0.0.1", writer.port), timeout)
    except ConnectionError:
        raise errors.WriterGoneError from None
    with connection, connection.makefile("rb") as reply:
        try:
            connection.sendall(writer.token.encode())
            _send(connection, [name, arguments])
            answer = _received(reply.read())
        except TimeoutError:
            raise
        except OSError, msgspec.DecodeError:
            raise errors.WriterGoneError from None
    if "error" in answer:
        raise getattr(errors, answer["error"])(answer["message"])
    return answer["value"]
