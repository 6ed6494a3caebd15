"""Refuses the parts of a request that its route would ignore, since a misspelt filter must not pass unnoticed."""

from contextlib import suppress
from typing import get_origin

import msgspec
from fastapi import Request

from attrwalk_stream.errors import InputError, suggestion


async def refuse_unknown_input(request: Request) -> None:
    """Raise `InputError` for an unknown parameter, a repeated one that takes one value, or an unexpected body."""
    route = request.scope["route"]
    known = {field.alias: field.field_info.annotation for field in route.dependant.query_params}
    for name in request.query_params:
        if name not in known:
            raise InputError(f"{name}: this route has no such parameter{suggestion(name, known)}")
        if len(request.query_params.getlist(name)) > 1 and get_origin(known[name]) is not list:
            raise InputError(f"{name}: this parameter takes one value")
    if not route.dependant.body_params and (body := await request.body()):
        raise InputError(f"{_first_field(body)}: this route takes no body")


def _first_field(body: bytes) -> str:
    with suppress(msgspec.DecodeError, UnicodeError, RecursionError):
        return next(iter(msgspec.json.decode(body, type=dict[str, msgspec.Raw])), "body")
    return "body"
