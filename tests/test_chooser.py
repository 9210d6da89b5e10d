"""Budgets and ties in a custom policy, and the kernels' independence of array layouts."""

import copy

import numpy as np
import pytest
from support import BUDGET_FORMS, make_budget, make_world, start_policy

import recbandits as rb
from recbandits.beliefs._beliefs import Model
from recbandits.policies.base import BeliefPolicy


class RankedList:
    def __init__(self, scores):
        self.scores = scores

    def start(self, task, rng):
        self.chooser = rb.Chooser(task, rng)

    def select(self, users, candidate_items=None):
        return self.chooser.select(users, np.tile(self.scores, (len(users), 1)), candidate_items)

    def update(self, users, shown, rewards):
        self.chooser.update(users, shown, rewards)


@pytest.mark.parametrize("form", [*BUDGET_FORMS, "candidates"])
def test_a_policy_on_a_chooser_makes_the_picks_of_a_fixed_list(form, rng):
    if form == "candidates":
        world = make_world(candidate_items=rng.integers(60, size=(60, 5)))
    else:
        world = make_world(budget=make_budget(form, 6, 60, rng)[0])
    scores = np.arange(60) // 4  # with ties
    result = rb.simulate(world, {"own": RankedList(scores), "library": rb.Popular(scores)})
    assert result.log("own").equals(result.log("library"))


def test_a_batch_larger_than_the_cache_keeps_each_users_scores_and_budget(monkeypatch):
    monkeypatch.setattr("recbandits._core.chooser.CACHE_BYTES", 1024)
    chooser = rb.Chooser(rb.Task(np.eye(5), 5, 2, budget=1), np.random.default_rng(0))
    assert chooser.capacity == 2
    scores = np.eye(5) + np.roll(np.eye(5), 1, axis=1) / 2
    assert chooser.select(range(5), scores).tolist() == [0, 1, 2, 3, 4]
    chooser.update(range(5), range(5), np.zeros(5))
    assert copy.deepcopy(chooser).select(range(5), scores).tolist() == [1, 2, 3, 4, 0]


@pytest.mark.parametrize(
    ("scores", "message"),
    [([[1, np.nan]], "NaN"), ([[1, 2, 3]], r"shape \(1, 2\)"), ([1, 2], "2-dim")],
)
def test_bad_scores_are_named(scores, message):
    with pytest.raises(ValueError, match=message):
        rb.Chooser(rb.Task(np.eye(2), 1, 1), np.random.default_rng(0)).select([0], scores)


@pytest.mark.parametrize("policy", [rb.Random(), rb.Popular(), rb.MatrixCompletion(1)], ids=repr)
def test_a_policy_without_a_posterior_has_no_gaussian(policy):
    with pytest.raises(ValueError, match="no Gaussian posterior"):
        start_policy(policy, np.eye(3)).posteriors([0]).roots()


@pytest.mark.parametrize(
    "convert",
    [
        lambda array: np.repeat(array, 2, axis=-1)[..., ::2],
        np.asfortranarray,
        lambda array: array.astype(np.float32 if array.dtype.kind == "f" else np.int32),
        lambda array: np.broadcast_to(array, array.shape),  # read-only
    ],
)
def test_the_layout_and_dtype_of_arguments_change_nothing(convert, rng):
    items = rng.integers(-8, 9, (40, 3)) / 8  # exact in single precision

    def list_choices(convert):
        class Custom(BeliefPolicy):
            def model(self, task):
                return Model(convert(items[:, 0].copy()), convert(items), noise=1)

            def choose(self, posteriors):
                return posteriors.best(convert(np.arange(3) / 2))

        policy = start_policy(Custom(), items, n_users=3, horizon=4, budget=1)
        users = convert(np.arange(3))
        policy.update(users, convert(np.array([4, 5, 6])), convert(np.array([1.0, -1, 0.5])))
        view = policy.posteriors(users)
        widths = convert(np.array([0.5, 1, 2]))
        sets = view.top_by_index(widths, convert(np.full(3, 3)))
        return [
            policy.select(users),
            sets,
            view.best_of(convert(items.T.copy())),
            view.best_among(convert(sets), widths),
            view.top_along(convert(items[:3].copy()), convert(np.array([1, 2, 3]))),
            view.ascend(convert(sets), widths),
        ]

    for expected, actual in zip(list_choices(np.array), list_choices(convert), strict=True):
        assert np.array_equal(actual, expected)
