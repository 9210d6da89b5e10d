"""Numbers that may not be ratings: codes for "not rated", typing slips, and other scales."""

from collections.abc import Collection, Sequence
from itertools import permutations

import numpy as np

from recbandits._typing import FloatArray, IntArray

USUAL_CODES = (99, 999, 9999, -99, -999, -9999)
MIN_SAMPLE_SIZE = 30  # ratings, below which the shape of their distribution says little
MAX_CODE_COUNT = 4  # distinct codes at one end of a scale
MAX_SCALE_TOP = 100


def find_suspicious_codes(ratings: FloatArray, is_full_matrix: bool = False) -> list[float]:
    """Return the values that lie apart from the scale of the other ratings.

    >>> find_suspicious_codes(np.r_[np.tile([1, 2, 3, 4, 5], 20), 98, 99, -1.0])
    [-1.0, 98.0, 99.0]
    """
    values, counts = np.unique(ratings, return_counts=True)
    is_usual = np.isin(values, USUAL_CODES)
    is_code = np.zeros(len(values), np.bool_)
    if np.sum(~is_usual) >= 2:
        is_code = is_usual & (abs(values) > 4 * abs(values[~is_usual]).max())
    for find in _find_negative_codes, _find_high_codes:
        is_code |= np.isin(values, find(values[~is_code], counts[~is_code]))
    if _is_zero_a_code(values[~is_code], counts[~is_code], is_full_matrix):
        is_code |= values == 0
    return values[is_code].tolist()


def list_possible_codes(ratings: FloatArray) -> list[float]:
    """Return the values that could look suspicious in these ratings, or in a part of them."""
    values = np.unique(ratings)
    is_possible = np.isin(values, (0, *USUAL_CODES))
    is_possible[: 2 * MAX_CODE_COUNT] = is_possible[-2 * MAX_CODE_COUNT :] = True
    return values[is_possible].tolist()


def refuse_codes(
    ratings: FloatArray, is_full_matrix: bool, missing: Sequence[float], real: Collection[float]
) -> None:
    """Raise for suspicious values that are not `real`. Those in `missing` are already left out."""
    codes = [code for code in find_suspicious_codes(ratings, is_full_matrix) if code not in real]
    if codes:
        subject = "the rating" if len(codes) == 1 else "each of the ratings"
        all_real = f"real={_format_codes([*codes])}" if missing else "missing=()"
        raise ValueError(
            f"{subject} {_format_codes(codes)} may mean not rated, or be a slip: pass "
            f"missing={_format_codes([*missing, *codes])} to leave out such rows, "
            f"or {all_real} to keep them"
        )


def refuse_mixed_scales(ratings: Sequence[FloatArray], labels: Sequence[str]) -> None:
    """Raise if the ratings of one table lie largely outside the range of another's."""
    ranges = [(part.min(), part.max()) for part in ratings]
    for index, other in permutations(range(len(ratings)), 2):
        low, high = ranges[other]
        if low <= ranges[index][0] and ranges[index][1] <= high:
            continue
        outside_share = np.mean((ratings[index] < low) | (ratings[index] > high))
        is_large = min(len(ratings[index]), len(ratings[other])) >= MIN_SAMPLE_SIZE
        is_varied = min(len(np.unique(ratings[i])) for i in (index, other)) >= 3
        if (is_large and outside_share > 0.25) or (is_varied and outside_share == 1):
            first, second = (
                "{} runs from {:g} to {:g}".format(labels[i], *ranges[i]) for i in (index, other)
            )
            raise ValueError(
                f"the tables seem to have different scales: {first}, and {second}. "
                "Load each alone, put them on one scale, and join them with pandas.concat"
            )


def _find_negative_codes(values: FloatArray, counts: IntArray) -> FloatArray:
    """A few negative integers under a scale that is not negative. A real one is symmetric."""
    negatives = values[values < 0]
    is_apart = (
        0 < len(negatives) <= MAX_CODE_COUNT
        and len(values) > 2 * len(negatives)
        and (negatives % 1 == 0).all()
        and -values[0] != values[-1]
        and (counts.sum() >= MIN_SAMPLE_SIZE or negatives.tolist() == [-1])
    )
    return negatives if is_apart else negatives[:0]


def _find_high_codes(values: FloatArray, counts: IntArray) -> FloatArray:
    """A few values beyond a gap, above a scale whose top is common. Counts have no such top."""
    if counts.sum() < MIN_SAMPLE_SIZE:
        return values[:0]
    for level_count in range(max(3, len(values) - MAX_CODE_COUNT), len(values)):
        top = values[level_count - 1]
        span = top - values[0]
        gap = values[level_count] - top
        is_bounded = top <= MAX_SCALE_TOP and counts[level_count - 1] >= 0.01 * counts.sum()
        is_rare = counts[level_count:].sum() < counts[:level_count].sum()
        is_even = np.diff(values[:level_count]).max() <= span / 2
        is_apart = gap > 2 * span or (gap >= span and level_count >= 5)
        if is_bounded and is_even and is_rare and is_apart:
            return values[level_count:]
    return values[:0]


def _is_zero_a_code(values: FloatArray, counts: IntArray, is_full_matrix: bool) -> bool:
    """Zero is a code if it fills a matrix, or is far more common than the next rating up."""
    if len(values) < 3 or values[0] != 0:
        return False
    if is_full_matrix and counts[0] > 0.3 * counts.sum():
        return True
    median = values[1:][np.searchsorted(counts[1:].cumsum(), counts[1:].sum() / 2)]
    if len(values) < 4 or median - values[1] < 0.25 * (values[-1] - values[1]):
        return False  # skewed like counts, where zeros are real
    # On a fine scale, compare with the bottom tenth of it and not with one value.
    neighbour_count = counts[1:][values[1:] <= max(values[1], values[-1] / 10)].sum()
    excess = counts[0] - (1 if is_full_matrix else 1.5) * neighbour_count
    return bool(excess > 2 * np.sqrt(counts[0] + neighbour_count))


def _format_codes(codes: Sequence[float]) -> str:
    texts = [f"{code:.15g}" for code in codes]
    return texts[0] if len(texts) == 1 else f"[{', '.join(texts)}]"
