"""A model as a file, for use on another network: plain arrays in NumPy's `.npz` format, with no pickle."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from io import BytesIO
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np
import xxhash

from attrwalk_stream.errors import InputError
from attrwalk_stream.ingest.event_types import OWN_SLOTS
from attrwalk_stream.numeric.state import LaterStateError, OutdatedError, SavedState
from attrwalk_stream.prediction.model import Model
from attrwalk_stream.roles.columns import columns_named
from attrwalk_stream.settings import Settings
from attrwalk_stream.store.database import Store
from attrwalk_stream.store.given_model import kept_model
from attrwalk_stream.store.migrations import migrated_state
from attrwalk_stream.store.schema import FORMAT
from attrwalk_stream.system.atomic_write import atomic_write

MODELS_OWN = ("structural", "max_roles", "dimensions", "phi", "attributes", "label", "delta")


def origin_of(ids: list[str]) -> str:
    return xxhash.xxh3_64_hexdigest("\0".join(ids[:100]).encode())


@dataclass(frozen=True)
class SavedModel:
    model: Model
    settings: dict[str, Any]  # the settings that the model fixes
    origin: str  # a hash that identifies the network it was trained on
    types: Sequence[str] = ()  # the names of that network's types of events, in the order of their numbers

    @staticmethod
    def of(model: Model, settings: Settings, ids: list[str], types: Sequence[str] = ()) -> SavedModel:
        own = settings.model_dump(include=set(MODELS_OWN))
        return SavedModel(model.for_another_stream(), own, origin_of(ids), types[:OWN_SLOTS])

    @staticmethod
    def read(path: Path) -> SavedModel:
        try:
            return SavedModel.unpacked(path.read_bytes(), str(path))
        except OSError as error:
            raise InputError(f"the model {path} cannot be read: {error.strerror}") from None

    @staticmethod
    def kept_in(store: Store) -> SavedModel | None:
        kept = kept_model(store)
        return SavedModel.unpacked(kept, f"the model in {store.folder}") if kept else None

    @staticmethod
    def unpacked(data: bytes, name: str) -> SavedModel:
        """Decode a model saved in the current format or an earlier one. `name` appears in error messages."""
        try:
            arrays = dict(np.lib.npyio.NpzFile(BytesIO(data), allow_pickle=False))
            about = json.loads(arrays.pop("about").item())
            if about["format"] > FORMAT:
                raise LaterStateError
            saved = SavedState(migrated_state(arrays, about["format"], about["settings"]))
            if (columns := columns_named(saved.text("attributes"))) is None:
                raise OutdatedError
            model = Model.untrained(Settings(**about["settings"]), columns)
            model.restore(saved)
            saved.require_all_read()
            if saved.discarded:
                raise OutdatedError
        except LaterStateError:
            raise InputError(f"{name} was saved by a later release; upgrade attrwalk-stream") from None
        except OutdatedError:
            raise InputError(
                f"{name} reads features that this release no longer has; train and save it again"
            ) from None
        except BadZipFile, KeyError, ValueError, EOFError, TypeError:
            raise InputError(f"{name} is not a model that `attrwalk export model` saved, or it is damaged") from None
        return SavedModel(model, about["settings"], about["origin"], about.get("types", ()))

    def packed(self) -> bytes:
        about = json.dumps({"format": FORMAT, "settings": self.settings, "origin": self.origin, "types": self.types})
        data = BytesIO()
        np.savez_compressed(data, allow_pickle=False, about=about, **self.model.snapshot())
        return data.getvalue()

    def write(self, path: Path) -> None:
        if not self.model.scorer.is_trained:
            raise InputError("there have been too few events to train a model, so there is none to save")
        if self.settings["phi"] == "label":
            raise InputError("with phi = label the roles are this store's own labels, so its model fits no other")
        with atomic_write(path) as file:
            file.write(self.packed())

    def equals(self, other: SavedModel) -> bool:
        theirs = other.model.snapshot()
        return all(np.array_equal(array, theirs[name]) for name, array in self.model.snapshot().items())

    def settings_with(self, given: Mapping[str, Any]) -> dict[str, Any]:
        for name, value in self.settings.items():
            if given.get(name) not in (None, value):
                raise InputError(f"the model has {name} = {value}, which cannot change to {given[name]}")
        return {**given, **self.settings}
