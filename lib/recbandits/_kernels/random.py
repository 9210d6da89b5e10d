"""Counter-based random numbers: each is a hash of a key, a user, a round and a draw index."""

from typing import Any

import numpy as np

from recbandits._kernels.jit import jit_cached, jit_internal
from recbandits._typing import FloatArray, IntArray

# Separate streams within one user's round.
TIE_STREAM = 0
NORMAL_STREAM = 1 << 32
UNIFORM_STREAM = 2 << 32

# Each stage of a decision breaks its ties with its own draws. Shared draws would favour some items.
# They are NumPy integers because numba compiles a callee again for each Python literal.
FINAL_STAGE: Any = np.int64(0)
ANCHOR_STAGE: Any = np.int64(1)
SET_STAGE: Any = np.int64(2)
FIRST_ASCENT_STAGE: Any = np.int64(3)


@jit_internal
def _mix_bits(state: Any, value: int) -> Any:
    """Take one step of the SplitMix64 generator."""
    z = state + (np.uint64(value) + np.uint64(1)) * np.uint64(0x9E3779B97F4A7C15)
    z = (z ^ (z >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return z ^ (z >> np.uint64(31))


@jit_internal
def derive_seed(key: int, user: int, round_index: int) -> Any:
    """Return the seed of one user's round."""
    return _mix_bits(_mix_bits(np.uint64(key), user), round_index)


@jit_internal
def draw_uniform(seed: Any, draw_index: int) -> float:
    """Return a number in (0, 1)."""
    return ((_mix_bits(seed, draw_index) >> np.uint64(12)) + 0.5) * 2.0**-52


@jit_cached
def fill_uniforms(
    key: int, users: IntArray, rounds: IntArray, stream: int, out: FloatArray
) -> None:
    """Fill row b of `out` with numbers in (0, 1) for (users[b], rounds[b])."""
    for b in range(len(users)):
        seed = derive_seed(key, users[b], rounds[b])
        for j in range(out.shape[1]):
            out[b, j] = draw_uniform(seed, stream + j)
