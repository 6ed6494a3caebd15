"""Takes records out of Kafka Connect's JSON wrapper, which holds a `schema` beside the `payload`."""

import base64
from contextlib import suppress
from typing import Any

from attrwalk_stream.formats.json_twins import decimal_of

DECIMAL = "org.apache.kafka.connect.data.Decimal"


def payload_of(record: Any) -> Any:
    """Return a wrapper's payload, with its decimals as numbers. Anything else is returned as it is."""
    is_wrapper = isinstance(record, dict) and len(record) == 2 and "schema" in record and "payload" in record
    return _with_decimals(record["payload"], record["schema"]) if is_wrapper else record


def _with_decimals(value: Any, schema: Any) -> Any:
    """Connect writes decimals in Base64, and their scale only in the schema."""
    with suppress(ValueError, TypeError, KeyError, AttributeError, ArithmeticError):  # then the value stays as it is
        if isinstance(value, str) and schema.get("name") == DECIMAL:
            return decimal_of(base64.b64decode(value, validate=True), int(schema["parameters"]["scale"]))
        if isinstance(value, dict):
            parts = (part for part in schema["fields"] if "name" in part or "fields" in part)
            return value | {part["field"]: _with_decimals(value.get(part["field"]), part) for part in parts}
    return value
