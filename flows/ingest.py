"""Serves the ingest flow as a Prefect deployment.

python flows/ingest.py kafka://localhost:9092/payments /srv/attrwalk/payments
prefect deployment run attrwalk-ingest/payments
"""

import sys
from pathlib import Path

from attrwalk_stream.orchestration.flow import ingest_flow

if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit("usage: python flows/ingest.py SOURCE STORE")
    source, store = sys.argv[1], Path(sys.argv[2]).resolve()
    ingest_flow.serve(name=store.name, parameters={"source": source, "store": str(store), "until_caught_up": True})
