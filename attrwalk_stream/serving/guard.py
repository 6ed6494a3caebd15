"""Middleware that checks each request's host, origin, token and size."""

import base64
import hmac
from contextlib import suppress
from urllib.parse import urlsplit

from starlette.datastructures import Headers, MutableHeaders
from starlette.exceptions import HTTPException
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from attrwalk_stream.serving.address import TOKEN_VARIABLE, Address

MOST_BODY_BYTES = 2 * 2**20
TOO_LARGE = f"the body is larger than {MOST_BODY_BYTES // 2**20} MiB; ask for less at once"
OPEN_TO_PROBES = "/healthz"
HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src 'self' data:; base-uri 'none'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "no-cache",
}


class Guard:
    def __init__(self, app: ASGIApp, address: Address) -> None:
        self._app, self._names, self._token = app, address.names, address.token.encode()
        self._allowed = {name.lower() for name in address.allowed_hosts}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        received = 0

        async def counting() -> Message:
            nonlocal received
            message = await receive()
            if (received := received + len(message.get("body", b""))) > MOST_BODY_BYTES:
                raise HTTPException(413, TOO_LARGE)
            return message

        async def with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                for name, value in HEADERS.items():
                    headers.setdefault(name, value)
            await send(message)

        await (self._refusal(scope) or self._app)(scope, counting, with_headers)

    def _refusal(self, scope: Scope) -> JSONResponse | None:
        headers = Headers(scope=scope)
        host, origin = headers.get("host", "").lower(), headers.get("origin")
        # Guards against DNS rebinding: another site can point its name at this machine, but cannot forge the Host.
        if _name_in(f"//{host}") not in {*self._names, scope["server"][0]}:
            return JSONResponse({"detail": "this server is not known by that Host; see --allow-host"}, 403)
        if origin is not None and origin.lower().partition("://")[2] != host and _name_in(origin) not in self._allowed:
            return JSONResponse({"detail": "requests from other origins are refused"}, 403)
        if self._token and scope["path"] != OPEN_TO_PROBES and not hmac.compare_digest(_token_in(headers), self._token):
            detail = f"send the server's {TOKEN_VARIABLE} as a Bearer token, or as the password with any user name"
            return JSONResponse({"detail": detail}, 401, {"WWW-Authenticate": 'Basic realm="attrwalk"'})
        if int(headers.get("content-length", 0)) > MOST_BODY_BYTES:
            return JSONResponse({"detail": TOO_LARGE}, 413)
        return None


def _name_in(url: str) -> str | None:
    with suppress(ValueError):
        return None if "@" in url else urlsplit(url).hostname
    return None


def _token_in(headers: Headers) -> bytes:
    scheme, _, credentials = headers.get("authorization", "").partition(" ")
    if scheme.lower() == "basic":  # browsers prompt for this by themselves
        with suppress(ValueError):
            return base64.b64decode(credentials).partition(b":")[2]
    return credentials.encode("latin-1") if scheme.lower() == "bearer" else b""
