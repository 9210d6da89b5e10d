import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import start_policy

import recbandits as rb


def make_random_problem(seed, dim):
    rng = np.random.default_rng(seed)
    items = rng.normal(size=(8, dim))
    copies = rng.integers(0, rng.integers(2, 4), 8) * (rng.random(8) < rng.random())
    copies[0] += 5
    return items, rng.normal(size=dim) * rng.choice([0, 0.3, 3]), copies


@given(st.integers(0, 10**6), st.integers(1, 4), st.integers(1, 5), st.booleans())
def test_both_searches_match_brute_force(seed, dim, size, by_directions):
    items, estimate, copies = make_random_problem(seed, dim)
    with pytest.MonkeyPatch.context() as patch:
        if by_directions:
            patch.setattr("recbandits._solvers.sets._list_vertices", lambda *_: None)
        chosen, value = rb.optimistic_set(items @ estimate, items, size, copies)
    sets = np.array(list(itertools.combinations(np.arange(8).repeat(copies), size)))
    centres = items[sets].mean(axis=1)
    expected = max(centres @ estimate + np.linalg.norm(centres, axis=1))
    assert value == pytest.approx(expected, abs=1e-8)
    assert chosen.sum() == size
    assert (chosen <= copies).all()


def test_a_large_problem_in_the_plane_matches_a_grid_search_over_angles(rng):
    items = rng.normal(size=(500, 2))
    means = 0.3 * rng.normal(size=500)
    angles = np.linspace(0, 2 * np.pi, 20_000)
    scores = means + np.c_[np.cos(angles), np.sin(angles)] @ items.T
    grid_maximum = np.sort(scores)[:, -30:].mean(axis=1).max()
    assert grid_maximum - 1e-9 <= rb.optimistic_set(means, items, 30)[1] <= grid_maximum + 1e-6


def test_nearly_the_whole_catalogue_is_feasible_in_any_dimension(rng):
    items = rng.normal(size=(300, 9))
    excluded_item = np.linalg.norm(items.sum(axis=0) - items, axis=1).argmax()
    assert np.flatnonzero(rb.optimistic_set(np.zeros(300), items, 299)[0] == 0) == [excluded_item]


def test_tied_sets_are_drawn_by_the_seed():
    policy = start_policy(rb.GeneralizedLinUCB(), np.eye(6), n_users=300, horizon=2, budget=1)
    assert np.bincount(policy.select(np.arange(300)), minlength=6).min() > 25


def test_the_member_shown_is_uniform_over_copies():
    items = [[1.0, 0.0], [0.9, 0.1], [-0.1, 0.0]]
    policy = start_policy(rb.GeneralizedLinUCB(), items, n_users=800, horizon=4, budget=[1, 3, 9])
    shares = np.bincount(policy.select(np.arange(800)), minlength=3) / 800
    assert shares == pytest.approx([0.25, 0.75, 0], abs=4 * 0.0153)


def test_an_infeasible_task_is_refused_at_the_start():
    with pytest.raises(ValueError, match="not feasible.*AlternatingHeuristic"):
        start_policy(rb.GeneralizedLinUCB(), rb.sphere(5000, 16), horizon=50, budget=1)


def test_without_a_budget_any_size_is_feasible(rng):
    items = rng.normal(size=(5000, 16))
    policy = start_policy(rb.GeneralizedLinUCB(), items, horizon=50)
    assert policy.select([0]) == np.linalg.norm(items, axis=1).argmax()


@pytest.mark.parametrize(
    ("n_items", "horizon", "budget"),
    [(500, 4, 2), (40, 10, [[20] * 3 + [0] * 37, [1] * 40])],
    ids=["in a later round", "for another user"],
)
def test_a_task_that_would_become_infeasible_is_refused_at_the_start(n_items, horizon, budget):
    with pytest.raises(ValueError, match="not feasible"):
        start_policy(rb.GeneralizedLinUCB(), rb.sphere(n_items, 5), 2, horizon, budget=budget)
