"""Dispatches requests by name, and opens a writer that accepts them from other processes."""

from collections.abc import Mapping
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any

from attrwalk_stream.errors import StoreError, WriterGoneError
from attrwalk_stream.queries.answers import Answers
from attrwalk_stream.roles.columns import chosen_columns
from attrwalk_stream.runtime.coordinator import Coordinator
from attrwalk_stream.runtime.saved_model import SavedModel
from attrwalk_stream.settings import settings_for_store
from attrwalk_stream.store.channel import Listener
from attrwalk_stream.store.database import Store
from attrwalk_stream.store.liveness import clear_gone

READS = (
    *("status", "stream", "recommend", "recommend_many", "score", "score_records", "features", "sql_tables"),
    *("search", "node", "similar", "roles", "members", "anomalies"),
)
"""Methods of `Answers`."""
OPERATIONS = ("refit", "forget", "replay", "compact")
"""Methods of `Coordinator`, which change the store."""


def dispatch(answers: Answers, name: str, arguments: dict[str, Any]) -> Any:
    """Do one of `READS` or `OPERATIONS`, or make a `backup`."""
    coordinator = answers.coordinator
    try:
        if name in READS or name in OPERATIONS:
            return getattr(answers if name in READS else coordinator, name)(**arguments)
        if name == "backup":
            return coordinator.store.copy_to(Path(arguments["folder"]))
    except StoreError:
        if coordinator.is_closed:
            raise WriterGoneError from None
        raise
    raise StoreError(f"the store's writer does not know the request {name}")


def open_writer(folder: Path | None, given: Mapping[str, Any], *, is_brief: bool = False) -> Answers:
    """Open or create a store for writing. `given` holds settings, and optionally the path of a saved `model`.

    If `is_brief`, a second writer waits for this one; otherwise it is refused. Close the coordinator when done.
    """
    settings = dict(given)
    model = SavedModel.read(Path(path)) if (path := settings.pop("model", None)) else None
    if not (folder and folder.exists()):  # a typo must not leave a folder behind
        chosen_columns(settings_for_store(model.settings_with(settings) if model else settings, {}))
    with ExitStack() as opened:
        store = opened.enter_context(Store(folder, writing=True, is_brief=is_brief))
        answers = Answers(Coordinator(store, settings, model))
        if folder:
            listener = Listener(partial(dispatch, answers))
            opened.callback(listener.close)
            if not is_brief:  # upkeep does not stand in for a dead writer
                clear_gone(folder)
            store.lock.announce(listener.port, listener.token)
        answers.coordinator.resources.push(opened.pop_all())
    return answers
