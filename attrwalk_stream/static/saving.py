"""Saves and loads a fitted method as plain arrays and JSON in NumPy's `.npz` format, with no pickle."""

import json
from dataclasses import asdict
from pathlib import Path
from zipfile import BadZipFile

import numpy as np

from attrwalk_stream.errors import InputError
from attrwalk_stream.numeric.state import LaterStateError, OutdatedError, SavedState
from attrwalk_stream.roles.factory import unfitted_phi
from attrwalk_stream.static.matrix import Labels, Matrix
from attrwalk_stream.static.method import Fitted, Method
from attrwalk_stream.static.own_columns import OwnColumns
from attrwalk_stream.system.atomic_write import atomic_write

FORMAT_PREFIX, FORMAT = "role2vec-", 1


def save(fitted: Fitted, path: Path) -> None:
    if not isinstance(fitted.method.phi, str):
        raise InputError("a phi of your own cannot be saved without pickle; fit it again where it is needed")
    arrays, about = fitted.phi.snapshot("phi."), {"format": f"{FORMAT_PREFIX}{FORMAT}", "method": asdict(fitted.method)}
    if isinstance(fitted.matrix, Labels):
        about["labels"] = asdict(fitted.matrix)
    else:
        about |= {"columns": fitted.matrix.columns, "own": fitted.matrix.own.plan}
        arrays |= fitted.matrix.own.snapshot("own.")
    with atomic_write(path) as file:
        text = np.frombuffer(json.dumps(about, default=lambda value: np.asarray(value).tolist()).encode(), np.uint8)
        np.savez_compressed(file, allow_pickle=False, about=text, vectors=fitted.vectors, **arrays)


def load(path: Path) -> Fitted:
    try:
        with path.open("rb") as file:
            arrays = dict(np.lib.npyio.NpzFile(file, allow_pickle=False))
        about, vectors = json.loads(arrays.pop("about").tobytes()), arrays.pop("vectors")
        if int(about["format"].removeprefix(FORMAT_PREFIX)) > FORMAT:
            raise LaterStateError
        saved = SavedState(arrays)
        method, matrix = Method(**about["method"]), Labels(**about["labels"]) if "labels" in about else None
        own = OwnColumns(about.get("own", {}))
        if matrix is None:
            own.restore(saved.part("own"))
        phi = unfitted_phi(method.phi, 1, 1, method.delta)
        phi.restore(saved.part("phi"))
        saved.require_all_read()
        if saved.discarded:
            raise OutdatedError
        return Fitted(method, matrix or Matrix(about["columns"], own), phi, vectors, np.zeros(0, np.int32))
    except OSError as error:
        raise InputError(f"the model {path} cannot be read: {error.strerror}") from None
    except LaterStateError:
        raise InputError(f"{path} was saved by a later release; upgrade attrwalk-stream") from None
    except OutdatedError:
        raise InputError(f"{path} has a φ that this release can no longer read; fit and save it again") from None
    except BadZipFile, KeyError, ValueError, EOFError, TypeError, AttributeError:
        raise InputError(f"{path} is not a model that Role2Vec or `attrwalk embed` saved, or it is damaged") from None
