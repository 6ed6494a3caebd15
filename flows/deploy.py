"""Serves the deployments of several stores side by side, from one process. Copy it, and list your own.

`attrwalk deploy` does the same for one store.

    python flows/deploy.py kafka://localhost:9092/payments=/srv/payments kafka://localhost:9092/logins=/srv/logins
"""

import sys
from datetime import timedelta
from pathlib import Path

from attrwalk_stream.orchestration.deployments import Plan, deploy

EVERY: dict[str, timedelta | None] = {
    "catch-up": timedelta(minutes=15),
    "report": timedelta(days=1),
    "upkeep": timedelta(weeks=1),
}

if __name__ == "__main__":
    pairs = [argument.partition("=") for argument in sys.argv[1:]]
    if not pairs or not all(store for _, _, store in pairs):
        sys.exit("usage: python flows/deploy.py SOURCE=STORE [SOURCE=STORE …]")
    deploy(*(Plan(source, Path(store), {}, Path(store).name, EVERY) for source, _, store in pairs))
