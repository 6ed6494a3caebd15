"""The evaluation reports that a store keeps beside its file."""

from datetime import UTC, datetime
from pathlib import Path

KEPT = 30


def kept_reports(store: Path) -> list[Path]:
    """Return the paths of the store's reports, newest first."""
    return sorted(filter(Path.is_file, store.glob("reports/*.html")), key=lambda path: -path.stat().st_mtime)


def next_report(store: Path) -> Path:
    """Return the path for a new report, and delete the oldest timestamp-named ones so that at most `KEPT` remain."""
    (store / "reports").mkdir(exist_ok=True)
    for old in sorted(store.glob("reports/????-??-??T??????Z.html"))[: 1 - KEPT]:
        old.unlink()
    return store / "reports" / f"{datetime.now(UTC):%Y-%m-%dT%H%M%SZ}.html"
