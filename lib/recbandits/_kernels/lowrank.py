"""The compiled loops behind `Pairs`.

A user's `table` has a row (item, count, mean reward) for each distinct item. Their `inverse` is
W = (G + diag(ridge / count))^-1, where G holds those items' inner products. It is stored as its
lower triangle, row after row, so that a new item only adds to the end.

A repeat adds some v v' to W, but reads only one column. So the v wait as rows of the user's
`pending_updates`, and one pass over a large W, which is limited by memory, serves many repeats.
"""

from typing import Any, NamedTuple

import numpy as np
from numba.typed import List

from recbandits._kernels.gaussian import condition_covariance
from recbandits._kernels.jit import fix_signature, jit_allocating, jit_inline, jit_internal
from recbandits._kernels.selection import compute_dot
from recbandits._typing import FloatArray, IntArray

ITEM, COUNT, MEAN = range(3)  # the columns of a table
ITEMS_PER_PENDING_UPDATE = 32  # one update may be pending for this many of the user's items


class PairArrays(NamedTuple):
    """Typed lists with an array for each user, and what all the users share."""

    tables: Any
    inverses: Any
    pending_updates: Any
    gram: FloatArray  # (K, K), or empty
    items: FloatArray  # (K, d), where d = 0 stands for unit vectors
    ridge: float  # 1 / gamma


@jit_allocating
def unpack_users(
    starts: IntArray, tables: FloatArray, inverses: FloatArray
) -> tuple[Any, Any, Any]:
    """Return each user's table, inverse and empty pending updates, from concatenated arrays."""
    user_tables = List()
    user_inverses = List()
    pending_updates = List()
    start = 0
    for user in range(len(starts) - 1):
        size = starts[user + 1] - starts[user]
        user_tables.append(tables[starts[user] : starts[user + 1]].copy())
        user_inverses.append(inverses[start : start + size * (size + 1) // 2].copy())
        pending_updates.append(np.empty((0, 0)))
        start += size * (size + 1) // 2
    return user_tables, user_inverses, pending_updates


@jit_allocating
def concatenate_tables(tables: Any) -> tuple[IntArray, FloatArray]:
    """Return the offset of each user's rows, and all the rows."""
    starts = np.zeros(len(tables) + 1, np.int64)
    for user, table in enumerate(tables):
        starts[user + 1] = starts[user] + len(table)
    rows = np.empty((starts[-1], 3))
    for user, table in enumerate(tables):
        for j in range(len(table)):
            for column in range(3):
                rows[starts[user] + j, column] = table[j, column]
    return starts, rows


@jit_internal
def _multiply_packed(inverse: FloatArray, x: FloatArray, out: FloatArray) -> None:
    start = 0
    for j in range(len(x)):
        row = inverse[start : start + j]
        total = 0.0
        weight = x[j]
        for i in range(j):
            total += row[i] * x[i]
            out[i] += row[i] * weight
        out[j] = total + inverse[start + j] * weight
        start += j + 1


@jit_internal
def _add_outer_products(inverse: FloatArray, terms: FloatArray) -> None:
    start = 0
    for j in range(terms.shape[1]):
        row = inverse[start : start + j + 1]
        for n in range(len(terms)):
            weight = terms[n, j]
            for i in range(j + 1):
                row[i] += weight * terms[n, i]
        start += j + 1


@jit_inline
def _get_product(gram: FloatArray, items: FloatArray, i: int, j: int) -> float:
    if len(gram):
        return gram[i, j]
    total = 1.0 if i == j and items.shape[1] == 0 else 0.0  # no features stands for unit vectors
    for k in range(items.shape[1]):
        total += items[i, k] * items[j, k]
    return total


@jit_allocating
def _flush_user(inverses: Any, pending_updates: Any, user: int) -> None:
    if len(pending_updates[user]):
        _add_outer_products(inverses[user], pending_updates[user])
        pending_updates[user] = np.empty((0, 0))


@jit_allocating
def flush_updates(inverses: Any, pending_updates: Any, users: IntArray) -> None:
    """Add some users' pending updates to their inverses, as the kernels that read W require."""
    for user in users:
        _flush_user(inverses, pending_updates, user)


@jit_inline
def _repeat_item(pairs: PairArrays, user: int, row: int) -> tuple[FloatArray, float]:
    """Lower one diagonal entry of W's inverse, by Sherman-Morrison.

    Return the weights by which the user's items predict this one, and the variance left over.
    """
    tables, inverses, pending_updates, _, _, ridge = pairs
    inverse = inverses[user]
    updates = pending_updates[user]
    size = len(tables[user])
    column = np.empty(size)
    new_updates = np.empty((len(updates) + 1, size))
    for j in range(size):
        later = max(j, row)
        column[j] = inverse[later * (later + 1) // 2 + min(j, row)]
    for n in range(len(updates)):
        weight = updates[n, row]
        for j in range(size):
            column[j] += weight * updates[n, j]
            new_updates[n, j] = updates[n, j]

    count = tables[user][row, COUNT]
    diagonal = ridge / count
    decrease = ridge / (count * (count + 1))
    pivot = column[row]
    scale = np.sqrt(decrease / (1 - decrease * pivot))
    for j in range(size):
        new_updates[-1, j] = scale * column[j]
        column[j] *= -diagonal  # W G = I - W diag(ridge / count), so no product is needed
    column[row] += 1
    pending_updates[user] = new_updates
    if len(new_updates) > size // ITEMS_PER_PENDING_UPDATE:
        _flush_user(inverses, pending_updates, user)
    return column, max(diagonal * (1 - diagonal * pivot), 0.0) + ridge


@jit_inline
def _predict_new_item(pairs: PairArrays, user: int, item: int) -> tuple[FloatArray, float]:
    """Return the weights by which a user's items predict a new one, and the variance left over."""
    _flush_user(pairs.inverses, pairs.pending_updates, user)
    table = pairs.tables[user]
    products = np.empty(len(table))
    weights = np.empty(len(table))
    for j in range(len(table)):
        products[j] = _get_product(pairs.gram, pairs.items, item, int(table[j, ITEM]))
    _multiply_packed(pairs.inverses[user], products, weights)
    variance = _get_product(pairs.gram, pairs.items, item, item)
    for j in range(len(table)):
        variance -= weights[j] * products[j]
    return weights, max(variance, 0.0) + pairs.ridge


@jit_inline
def _append_item(
    pairs: PairArrays, user: int, item: int, reward: float, weights: FloatArray, variance: float
) -> None:
    """Add a row to a user's table, and a row and a column to their inverse."""
    table = pairs.tables[user]
    inverse = pairs.inverses[user]
    size = len(table)
    new_table = np.empty((size + 1, 3))
    new_inverse = np.empty(len(inverse) + size + 1)
    term = np.empty((1, size))
    for i in range(len(inverse)):
        new_inverse[i] = inverse[i]
    for j in range(size):
        term[0, j] = weights[j] / np.sqrt(variance)
        new_inverse[len(inverse) + j] = -weights[j] / variance
        for column in range(3):
            new_table[j, column] = table[j, column]
    _add_outer_products(new_inverse, term)
    new_inverse[-1] = 1 / variance
    new_table[size, ITEM] = item
    new_table[size, COUNT] = 1
    new_table[size, MEAN] = reward
    pairs.tables[user] = new_table
    pairs.inverses[user] = new_inverse


@fix_signature
@jit_allocating
def add_observations(
    pairs: PairArrays, features: FloatArray, users: IntArray, shown: IntArray, rewards: FloatArray
) -> tuple[FloatArray, FloatArray]:
    """Add observations in order, and return the innovations of their features and rewards.

    An innovation is the part that the user's earlier items do not predict, scaled to unit noise.
    """
    feature_innovations = np.empty((len(users), features.shape[1]))
    reward_innovations = np.empty(len(users))
    for b, user in enumerate(users):
        table = pairs.tables[user]
        row = -1
        for j in range(len(table)):
            row = j if table[j, ITEM] == shown[b] else row
        if row >= 0:
            weights, variance = _repeat_item(pairs, user, row)
        else:
            weights, variance = _predict_new_item(pairs, user, shown[b])

        residual = rewards[b]
        x = feature_innovations[b]
        for k in range(len(x)):
            x[k] = features[shown[b], k]
        for j in range(len(table)):
            residual -= weights[j] * table[j, MEAN]
            earlier = features[int(table[j, ITEM])]
            for k in range(len(x)):
                x[k] -= weights[j] * earlier[k]
        reward_innovations[b] = residual / np.sqrt(variance)
        for k in range(len(x)):
            x[k] /= np.sqrt(variance)

        if row >= 0:
            table[row, COUNT] += 1
            table[row, MEAN] += (rewards[b] - table[row, MEAN]) / table[row, COUNT]
        else:
            _append_item(pairs, user, shown[b], rewards[b], weights, variance)
    return feature_innovations, reward_innovations


@jit_allocating
def multiply_inverses(inverses: Any, starts: IntArray, residuals: FloatArray) -> FloatArray:
    """Return W e for every user."""
    out = np.empty(len(residuals))
    for user, inverse in enumerate(inverses):
        start = starts[user]
        stop = starts[user + 1]
        _multiply_packed(inverse, residuals[start:stop], out[start:stop])
    return out


@jit_allocating
def compute_noise_energy(tables: Any, inverses: Any, ridge: float) -> float:
    """Return the expected sum over users of |A' W e|^2, when e is the mean of unit noises.

    With D = diag(ridge / count), that is (trace(D W) - trace(D W D W)) / ridge.
    """
    total = 0.0
    for user, table in enumerate(tables):
        inverse = inverses[user]
        start = 0
        for j in range(len(table)):
            diagonal = inverse[start + j] / table[j, COUNT]
            off_diagonal = 0.0
            for i in range(j):
                off_diagonal += inverse[start + i] ** 2 / table[i, COUNT]
            total += diagonal - ridge * (diagonal * diagonal + 2 * off_diagonal / table[j, COUNT])
            start += j + 1
    return max(total, 0.0)


@jit_allocating
def build_normal_equations(
    tables: Any, inverses: Any, features: FloatArray, users: IntArray
) -> FloatArray:
    """Return [F y]' W [F y] for each user, with their items' features F and mean rewards y."""
    rank = features.shape[1]
    out = np.zeros((len(users), rank + 1, rank + 1))
    for b, user in enumerate(users):
        table = tables[user]
        inverse = inverses[user]
        size = len(tables[user])
        if size == 0:
            continue
        columns = np.empty((size, rank + 1))
        square = np.empty((size, size))
        start = 0
        for j in range(size):
            for k in range(rank):
                columns[j, k] = features[int(table[j, ITEM]), k]
            columns[j, rank] = table[j, MEAN]
            for i in range(j + 1):
                square[j, i] = square[i, j] = inverse[start + i]
            start += j + 1
        np.dot(columns.T, square @ columns, out[b])
    return out


@jit_allocating
def update_regressions(
    covariances: FloatArray,
    estimates: FloatArray,
    users: IntArray,
    features: FloatArray,
    rewards: FloatArray,
) -> None:
    """Take one step of recursive least squares for each user, with unit noise."""
    product = np.empty(estimates.shape[1])
    for b, user in enumerate(users):
        residual = rewards[b] - compute_dot(features[b], estimates[user])
        condition_covariance(
            estimates[user], covariances[user], features[b], residual, 1.0, product
        )
