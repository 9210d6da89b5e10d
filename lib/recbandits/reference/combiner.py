"""Choosing among policies by playing them (chapter 6)."""

import copy
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from recbandits._core.budget import UNLIMITED
from recbandits._core.task import Task
from recbandits._typing import IntArray
from recbandits.bounds.memory import combiner_margins, target_regrets
from recbandits.reference.base import ReferencePolicy, User


@dataclass(eq=False)
class BanditCombiner(ReferencePolicy):
    """UCB with a policy for each arm (Cutkosky, Das and Purohit), as the slides use it.

    Policy i promises a regret of C_i n^exponent over its own n turns. Its index is its mean reward,
    plus a bonus that includes that promise, less its target regret for each turn. It is dropped if
    its rewards fall below their own running mean by more than the promise allows.
    """

    policies: Sequence[Any]
    constants: ArrayLike = 1.0
    exponent: float = 0.5
    reward_range: float = 1.0
    width: float = 1.0
    delta: float = 0.01

    def start(self, task: Task, rng: np.random.Generator) -> None:
        if task.budget.can_run_out(UNLIMITED):
            raise ValueError("BanditCombiner cannot keep to a budget that its policies share")
        self.bases = copy.deepcopy(self.policies)
        for base in self.bases:
            base.start(task, np.random.default_rng(rng.integers(2**63)))
        super().start(task, rng)
        self.turns = [base.turn(task) if hasattr(base, "turn") else (0, 1) for base in self.bases]

    def independent_for(self) -> float:
        """Return the least of the policies' own answers."""
        return min(
            base.independent_for() if hasattr(base, "independent_for") else 0 for base in self.bases
        )

    def select(self, users: ArrayLike) -> IntArray:  # type: ignore[override]
        """Return an item for each user. This policy does not take candidate items."""
        return super().select(users)

    def choose(self, user: User) -> int:
        return int(self.bases[self.find_leader(user)].select(np.array([user.index]))[0])

    def update(self, users: ArrayLike, shown: ArrayLike, rewards: ArrayLike) -> None:
        """Pass each reward to the policy whose turn it was."""
        for index, item, reward in zip(
            *self.history.validate_batch(users, shown, rewards), strict=True
        ):
            leader = self.bases[self.find_leader(self.get_user(int(index)))]
            leader.update(np.array([index]), np.array([item]), np.array([reward]))
        super().update(users, shown, rewards)

    def find_leader(self, user: User) -> int:
        """Return the policy whose turn it is, by replaying the user's rewards."""
        C = np.broadcast_to(self.constants, len(self.bases)).astype(float)
        turn_count = math.ceil(self.task.horizon / np.mean(np.sum(self.turns, axis=1)))
        theory: Any = {"turns": turn_count, "exponent": self.exponent, "delta": self.delta}
        handicaps = target_regrets(C, **theory) / turn_count
        counts, means, drops = np.zeros((3, len(C)))
        is_active = np.ones(len(C), bool)
        leader = 0
        t = 0
        while (end := t + sum(self.turns[leader])) <= len(user.rewards):
            reward = np.mean(user.rewards[t + self.turns[leader][0] : end]) / self.reward_range
            counts[leader] += 1
            drops[leader] += means[leader] - reward
            means[leader] += (reward - means[leader]) / counts[leader]
            bonuses, limits = combiner_margins(counts.clip(1), C, **theory)
            if self.width and drops[leader] >= self.width * limits[leader] and is_active.sum() > 1:
                is_active[leader] = False
            indices = means + np.minimum(1, self.width * bonuses) - self.width * handicaps
            leader = int(np.where(is_active, np.where(counts, indices, np.inf), -np.inf).argmax())
            t = end
        return leader
