"""Lists the objects at an `s3://` address. boto3 finds the credentials and the endpoint, as it does for smart_open."""

import re
from fnmatch import fnmatchcase

from attrwalk_stream.errors import SourceError


def objects_at(address: str) -> list[str]:
    """Return the object that the address names, or else those of the folder or glob."""
    try:
        import boto3
        from botocore.exceptions import BotoCoreError, ClientError
    except ImportError:
        raise SourceError("s3:// addresses need boto3; install attrwalk-stream[s3]") from None
    bucket, _, key = address.removeprefix("s3://").rstrip("/").partition("/")
    try:
        client = boto3.client("s3")
        try:  # this needs no right to list the bucket
            return [address] if client.head_object(Bucket=bucket, Key=key or "/") else []
        except ClientError:
            pages = client.get_paginator("list_objects_v2").paginate(Bucket=bucket, Prefix=re.split(r"[*?\[]", key)[0])
            keys = [item["Key"] for page in pages for item in page.get("Contents", []) if item["Size"]]
    except (BotoCoreError, ClientError) as error:
        raise SourceError(f"{address} cannot be read: {error}") from None
    return [f"s3://{bucket}/{k}" for k in keys if fnmatchcase(k, key) or fnmatchcase(k, f"{key}/*".lstrip("/"))]
