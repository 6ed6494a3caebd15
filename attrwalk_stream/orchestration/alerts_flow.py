"""The daily list of anomalies as a Prefect flow."""

from datetime import UTC, datetime
from pathlib import Path

import pyarrow as pa
from prefect import flow
from prefect.artifacts import create_table_artifact

from attrwalk_stream.formats.safe_csv import write_csv
from attrwalk_stream.store.files import require_store
from attrwalk_stream.system.atomic_write import atomic_write


@flow(name="attrwalk-alerts", persist_result=False)
def alerts_flow(store: str, folder: str, last: str = "1d", budget: int = 50, threshold: float | None = None) -> str:
    """Write the ranked anomalies of the last period to a new CSV file in `folder`, and return its path."""
    from attrwalk_stream.analysis.anomalies import anomalies

    require_store(Path(store))
    found = anomalies(store, last=last, budget=budget, threshold=threshold)
    path = Path(folder, f"{datetime.now(UTC):%Y-%m-%dT%H-%M-%S}Z.csv")
    path.parent.mkdir(parents=True, exist_ok=True)
    with atomic_write(path) as file:
        write_csv(pa.Table.from_pandas(found, preserve_index=False), file)
    # Counts only: `forget` could not erase ids from Prefect's server.
    counts = {"all": len(found)} | found["type"].value_counts().to_dict()
    rows = [{"type": name, "accounts": int(count)} for name, count in counts.items()]
    create_table_artifact(rows, "attrwalk-alerts", f"The list is in {path}.")
    return str(path)
