"""One run of one policy: users arrive, each is shown an item, and each returns a reward."""

import copy
import inspect
import itertools
import math
from annotationlib import Format
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np

from recbandits._core.keys import Keys
from recbandits._core.task import Task
from recbandits._system.interrupts import intercept_signals
from recbandits.experiment.results import Subspaces
from recbandits.policies.base import Policy
from recbandits.worlds.arrivals import split_into_cohorts
from recbandits.worlds.world import World

SNAPSHOT_GROWTH = 1.05  # a learned subspace is recorded when the arrivals have grown this much
PROGRESS_INTERVAL = 64  # decisions between updates of the progress bar


class RunOutcome(NamedTuple):
    """The items shown, whether users could affect each other, and the subspaces learned."""

    shown: np.ndarray
    users_interact: bool
    subspaces: Subspaces


@intercept_signals
def run_policy(
    world: World,
    policy: Policy,
    *,
    name: str,
    noise_keys: Keys,
    seed: np.random.SeedSequence,
    batch_size: int | None,
    report_progress: Callable[[int], Any] | None,
) -> RunOutcome:
    """Serve every arrival with a copy of `policy`, in batches where that changes no result."""
    arrival_count = len(world.arrivals)
    all_noise = world.luck(noise_keys)
    all_shown = allocate_actions(world, arrival_count)
    windows = world.empty_windows()
    served_count = 0
    reported_count = 0
    users_interact = False
    subspaces: Subspaces = {}
    with annotate_errors(name):
        policy = start_copy(policy, world, seed)
        select: Any = policy.select
        while served_count < arrival_count:
            independent_count = count_independent_arrivals(policy)
            users_interact |= independent_count != math.inf
            if independent_count:
                stop = int(min(served_count + independent_count, arrival_count))
                cohort_size = batch_size or _choose_cohort_size(world.task, policy)
                order, edges = split_into_cohorts(world.arrivals[served_count:stop], cohort_size)
            else:
                order = np.arange(arrival_count)
                edges = list(range(arrival_count + 1))
            order += served_count
            queue = world.arrivals[order]
            policy_queue = queue.copy()  # in case the policy changes its argument
            noise = all_noise[order]
            shown = all_shown[order]
            candidates = None if world.candidate_items is None else world.candidate_items[order]
            for start, stop in itertools.pairwise(edges):
                users = queue[start:stop]
                if candidates is None:
                    selected = select(policy_queue[start:stop])
                else:
                    selected = select(policy_queue[start:stop], candidates[start:stop])
                items = world.task.as_shown(selected, users)
                shown[start:stop] = items
                policy.update(users, items, world.respond(users, items, noise[start:stop], windows))
                if report_progress and served_count + stop >= reported_count + PROGRESS_INTERVAL:
                    report_progress(served_count + stop - reported_count)
                    reported_count = served_count + stop
            all_shown[order] = shown
            served_count += len(order)
            subspace = getattr(policy, "learned_subspace", None)
            next_snapshot = min(SNAPSHOT_GROWTH * max(subspaces, default=0), arrival_count)
            if subspace is not None and served_count >= next_snapshot:
                subspaces[served_count] = np.array(subspace)
    if report_progress:
        report_progress(served_count - reported_count)
    return RunOutcome(all_shown, users_interact, subspaces)


def allocate_actions(world: World, *shape: int) -> np.ndarray:
    """Return an empty array of items, or on the unit ball of vectors."""
    return np.empty((*shape, world.task.dim)) if world.task.is_ball else np.empty(shape, np.int32)


def start_copy(policy: Policy, world: World, seed: np.random.SeedSequence) -> Policy:
    """Return a started copy of `policy`, if it can run in `world`."""
    if isinstance(policy, type):
        raise ValueError(f"pass an instance, such as {policy.__name__}(), not the class")
    for method in ("start", "select", "update"):
        if not callable(getattr(policy, method, None)):
            raise ValueError(f"a policy needs a {method} method, and {policy!r} has none")
    if world.candidate_items is not None:
        try:
            inspect.signature(policy.select, annotation_format=Format.STRING).bind(None, None)
        except TypeError:
            raise ValueError(
                "a world with candidate_items calls select(users, candidate_items), "
                f"which {type(policy).__name__} does not take"
            ) from None
    policy = copy.deepcopy(policy)
    policy.start(world.task, np.random.default_rng(copy.copy(seed)))
    return policy


def count_independent_arrivals(policy: Any) -> float | None:
    """Return how many arrivals may be regrouped, or None if the policy does not say."""
    if not hasattr(policy, "independent_for"):
        return None
    count = policy.independent_for()
    if not count >= 0:
        raise ValueError(f"independent_for() must return a number of arrivals, not {count!r}")
    return max(count, 1)


@contextmanager
def annotate_errors(policy_name: str) -> Iterator[None]:
    """Add the policy's name to a ValueError."""
    try:
        yield
    except ValueError as error:
        error.add_note(f"The policy was {policy_name!r}.")
        raise


def _choose_cohort_size(task: Task, policy: Policy) -> int:
    """Take enough users to share each pass over the catalogue, and few enough for the CPU cache."""
    item_count = 0 if task.is_ball else task.n_items
    rank = getattr(policy, "posterior_rank", task.dim)
    return min(max(160_000 // (item_count + rank * min(rank, task.horizon)), 32), 512)
