"""Mean rewards and regret, for a world."""

from recbandits._kernels.jit import jit_cached
from recbandits._kernels.log import find_out_of_range
from recbandits._kernels.selection import compute_dot
from recbandits._typing import FloatArray, IntArray


@jit_cached
def fill_paired_products(
    items: FloatArray, vectors: FloatArray, users: IntArray, shown: IntArray, out: FloatArray
) -> None:
    """Set out[b] to items[shown[b]] . vectors[users[b]]."""
    is_known = (
        find_out_of_range(users, len(vectors)) < 0 and find_out_of_range(shown, len(items)) < 0
    )
    if len(users) != len(shown) or not is_known:
        raise ValueError("each pair needs one of the users (rows) and one of the items (columns)")
    for b in range(len(users)):
        out[b] = compute_dot(items[shown[b]], vectors[users[b]])


@jit_cached
def fill_round_regrets(
    starts: IntArray,
    shown: IntArray,
    means: FloatArray,
    best_items: IntArray,
    best_means: FloatArray,
    unmatched_counts: IntArray,
    out: FloatArray,
) -> None:
    """Fill `out` with the regret of each round (Lemma 2.3.2), where user u has starts[u] onwards.

    Showing a member of the best set costs nothing. Any other item displaces the set's worst member.
    `unmatched_counts`, shape (K,), is a workspace of zeros.
    """
    for user in range(len(starts) - 1):
        for j in range(starts[user], starts[user + 1]):
            unmatched_counts[best_items[j]] += 1
        worst = starts[user + 1] - 1
        for j in range(starts[user], starts[user + 1]):
            if unmatched_counts[shown[j]] > 0:
                unmatched_counts[shown[j]] -= 1
                out[j] = 0.0
            else:
                while unmatched_counts[best_items[worst]] == 0:
                    worst -= 1
                unmatched_counts[best_items[worst]] -= 1
                out[j] = max(best_means[worst] - means[j], 0.0)
