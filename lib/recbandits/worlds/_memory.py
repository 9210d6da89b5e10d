"""The optimum under memory: exact on small catalogues, and otherwise between two bounds."""

import numpy as np

from recbandits._core.memory import Memory, build_point_estimate
from recbandits._core.task import Task
from recbandits._kernels.spectrum import compute_features
from recbandits._solvers.planning.ball import search_long_plan
from recbandits._solvers.planning.catalogue import build_catalogue, build_scorer, search_plan
from recbandits._solvers.planning.exact import WindowTable, can_plan_exactly
from recbandits._typing import FloatArray, IntArray

BEAM_OPERATION_COUNT = 2e8  # rounds times items times plans, shared among all the users


def search_optimal_plans(
    task: Task, memory: Memory, user_vectors: FloatArray, visits: IntArray, clip: bool
) -> tuple[np.ndarray, FloatArray]:
    """Return the best plans found, concatenated by user, and an upper bound on each user's optimum.

    The bound is NaN where the plan is known to be optimal.
    """
    parameters = memory.law(task.dim)
    catalogue = None if task.is_ball else build_catalogue(task.items)
    upper_bounds = np.full(len(visits), np.nan)
    plans: list[np.ndarray] = []
    for user in np.flatnonzero(visits).tolist():
        rounds = int(visits[user])
        ellipsoid = build_point_estimate(user_vectors[user])
        rng = np.random.default_rng(0)
        if catalogue is None:
            plans.append(search_long_plan(parameters, ellipsoid, rounds, rng))
        else:
            budget = task.budget.get_row(user)
            eligible = np.flatnonzero(budget)
            is_small = can_plan_exactly(parameters.window, task.items[eligible], int(visits.sum()))
            if is_small and budget[eligible].min() >= rounds:
                table = WindowTable(parameters, ellipsoid, task.items[eligible])
                table.rewards = table.rewards.clip(0, 1) if clip else table.rewards
                plans.append(eligible[table.find_best_plan(rounds).items])
                continue
            width = int(
                np.clip(BEAM_OPERATION_COUNT / visits.sum() / (task.n_items + 1000), 8, 256)
            )
            scorer = build_scorer(parameters, ellipsoid, catalogue)
            plans.append(
                search_plan(scorer, rng, rounds=rounds, remaining_budget=budget, width=width)
            )
        bound = _bound_reward(task, memory, user_vectors[user], rounds)
        upper_bounds[user] = min(bound, rounds if clip else np.inf)
    return np.concatenate(plans), upper_bounds


def _bound_reward(task: Task, memory: Memory, vector: FloatArray, rounds: int) -> float:
    """Sum the bound |a| |A| |theta| over the rounds.

    It is exact for excitation on the ball with A0 = I, and loose for satiation.
    """
    length = task.max_length
    parameters = memory.law(task.dim)
    filled_counts = np.minimum(np.arange(rounds), parameters.window)
    if parameters.window == 0 or parameters.exponent == 1:
        # Charge each product (a_t . a_s)(a_s . theta) to the earlier action, whose window it is.
        base_term = compute_features(parameters._replace(window=0), vector[None].copy())
        window_terms = length**2 * filled_counts[:, None] * vector
        return length * np.linalg.norm(base_term + window_terms, axis=1).sum()
    gains = [memory.largest_gain(length, count) for count in range(filled_counts[-1] + 1)]
    return float(length * np.linalg.norm(vector) * np.take(gains, filled_counts).sum())
