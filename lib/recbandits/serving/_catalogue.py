"""A recommender's items: their ids, their own vectors, and which are withdrawn."""

from collections.abc import Iterable, Mapping
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from recbandits._typing import BoolArray, FloatArray, IntArray
from recbandits._validation import validate_finite_array
from recbandits.serving._ids import Id, Ids, normalise_id


class ServedItems:
    """`vectors` has no columns if the fit had none, and a row of NaN for an item without one."""

    def __init__(
        self, ids: Ids, vectors: FloatArray, is_removed: BoolArray, has_fitted_vector: BoolArray
    ) -> None:
        self.ids = ids
        self.vectors = vectors
        self.is_removed = is_removed
        self.has_fitted_vector = has_fitted_vector  # added with a vector in the model's coordinates

    def get_indices(self, name: str, items: Iterable[Id]) -> IntArray:
        """Return the indices of known ids, which were passed as the argument `name`."""
        return np.fromiter(map(self.ids.get_index, validate_id_list(name, items)), np.int64)

    def validate_new_ids(self, ids: list[Id]) -> None:
        """Refuse an id that is known, or that appears twice."""
        is_taken = any(self.ids.find(item) is not None for item in ids)
        if is_taken or len(set(map(normalise_id, ids))) < len(ids):
            raise ValueError(f"each new item needs an id of its own, but one of {ids[:9]} is taken")

    def append(self, ids: list[Id], vectors: FloatArray) -> None:
        """Add items, with the vectors that the engine was given."""
        is_own = self.vectors.shape[1] > 0
        self.vectors = np.r_[self.vectors, vectors[:, : self.vectors.shape[1]]]
        self.is_removed = np.pad(self.is_removed, (0, len(ids)))
        self.has_fitted_vector = np.r_[
            self.has_fitted_vector, ~np.isnan(vectors[:, 0]) & (not is_own)
        ]
        for item in ids:
            self.ids.add(item)


def validate_id_list(name: str, items: Any) -> list[Id]:
    """Return the ids in an iterable that is neither text nor a table."""
    if isinstance(items, pd.DataFrame):  # iterating over it would give its column labels
        raise ValueError(f"{name} must be a list of item ids: pass a DataFrame's index or column")
    if isinstance(items, str | bytes) or not isinstance(items, Iterable):
        raise ValueError(f"{name} must be a list of item ids, not {items!r}")
    return list(items)


def parse_vectors(
    vectors: Any, own_labels: list[str], fitted_size: int, size: int
) -> tuple[list[Id], FloatArray]:
    """Return the ids in a mapping or DataFrame, and their vectors as an array of `size` columns."""
    align = partial(_order_by_label, own_labels=own_labels, fitted_size=fitted_size)
    if isinstance(vectors, pd.DataFrame):
        ids = vectors.index.tolist()
        values = align(vectors.T).T
    elif isinstance(vectors, Mapping):
        ids = list(vectors)
        values = [align(vector) for vector in vectors.values()]
    else:
        raise ValueError(
            "pass the new items as {id: vector}, a DataFrame indexed by id, or item_ids=[...]"
        )
    rows = validate_finite_array("the vectors", values, ndim=2) if ids else np.empty((0, size))
    if rows.shape[1] != size:
        raise ValueError(
            f"vectors has {rows.shape[1]} columns, but the fitted model expects {size}"
        )
    return ids, rows


def _order_by_label(coordinates: Any, own_labels: list[str], fitted_size: int) -> Any:
    """Return a Series, or a DataFrame's rows, in the order that their labels had at the fit."""
    if not isinstance(coordinates, pd.Series | pd.DataFrame):
        return coordinates
    fitted_labels = [str(index) for index in range(fitted_size)]
    expected = own_labels or fitted_labels
    labelled = coordinates.rename(index=str)
    labels = labelled.index.tolist()
    if labels == expected:
        return labelled
    if sorted(labels) == sorted(expected) and labelled.index.is_unique:
        return labelled.loc[expected]
    # Labels 0, 1, ... are only positions, unless they could be a row of `item_vectors`.
    is_positional = labels == [str(index) for index in range(len(labels))]
    if (is_positional and labels != fitted_labels) or not own_labels:
        return coordinates
    raise ValueError(
        f"a new vector has the labels {labels[:20]}, but the item_vectors given to fit had "
        f"{expected[:20]}: use those, or pass a plain array in that order"
    )
