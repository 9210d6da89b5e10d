import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import recbandits as rb
from recbandits.bounds import disposable, linear


def test_radii_by_hand():
    # t L^2 / ridge = 3 * 4 / 4, the bias is sqrt(4) * 0.5, and log(1 / delta) = 2.
    settings = {"dim": 3, "delta": np.exp(-2), "noise": 2, "ridge": 4, "norm": 0.5, "length": 2}
    radius = 2 * np.sqrt(3 * np.log(2) + 4) + 1
    assert linear.worst_case_radius(3, **settings) == pytest.approx(radius)
    printed = 2 * np.sqrt(3 * (np.log(4) + 2)) + 1
    assert linear.worst_case_radius_as_printed(3, **settings) == pytest.approx(printed)
    bound = 2 * radius * np.sqrt(2 * 3 * 3 * np.log(2))
    assert linear.linucb_regret_bound(3, **settings) == pytest.approx(bound)
    assert disposable.upper_bound(3, **settings) == pytest.approx(bound + 6 * np.exp(-2))


@given(st.integers(0, 10**6), st.integers(2, 50), st.floats(1e-6, 0.99))
def test_the_printed_radius_is_an_upper_bound_from_two_dimensions(rounds, dim, delta):
    printed = linear.worst_case_radius_as_printed(rounds, dim=dim, delta=delta)
    assert printed >= linear.worst_case_radius(rounds, dim=dim, delta=delta) - 1e-12


@pytest.mark.parametrize("budget", [None, 1])
def test_linucb_stays_below_its_bound(budget):
    world = rb.World(rb.sphere(4000, 2), rb.sphere(10, 2, 1), 1000, noise=0.1, budget=budget)
    bound = linear.linucb_regret_bound(1000, dim=2, delta=0.05, noise=0.1)
    regrets = rb.simulate(
        world, {"policy": rb.LinUCB(rb.ConfidenceRadius()), "no": rb.Random()}
    ).per_user()
    assert regrets["policy"].max() < bound < regrets["no"].min()


def test_gamma_and_phi_by_hand():
    assert disposable.gamma([4, 1, 2], size=3, budget=2) == pytest.approx(2 / (10 / 3))
    assert disposable.gamma([-1, -3], size=2) == 1.5
    assert disposable.phi([4, 1, 2], horizon=2) == 0.5
    assert disposable.phi([4, 1, 2], horizon=2, budget=None) == 1


@given(st.integers(0, 10**6), st.integers(1, 7))
def test_rho_is_exact_and_below_its_upper_bound(seed, size):
    items = rb.sphere(7, 5, seed)
    max_norm = max(np.linalg.norm(np.mean(s, axis=0)) for s in itertools.combinations(items, size))
    assert disposable.rho(items, size) == pytest.approx(max_norm)
    assert max_norm - 1e-12 <= disposable.rho_upper_bound(items, size) <= 1 + 1e-12


@pytest.mark.parametrize("horizon", [1, 2, 7, 8, 50, 64])
def test_phi_on_the_cube_matches_its_definition(horizon):
    means = np.array(list(itertools.product((-1, 1), repeat=6))).sum(axis=1)
    assert disposable.hypercube_phi(horizon, dim=6) == pytest.approx(disposable.phi(means, horizon))


def test_lower_bounds_by_hand():
    # 1 + 16 < 49 <= 1 + 16 + 120 corners, so k = 2.
    assert disposable.hypercube_phi_as_printed(49, dim=16) == 14 / 16
    assert disposable.lower_bound_as_printed(49, dim=16) == 0.75 * 16 * 7
    assert disposable.lower_bound_as_proved(49, dim=16) == pytest.approx(7 * (4 / np.e**2 - 4))
    assert disposable.lower_bound(49, dim=16) == pytest.approx(0.75**3 * 16 * 7 / 3)
    assert disposable.lower_bound(16, dim=4) == 0
    assert disposable.upper_bound_as_printed(100, dim=3, gamma_rho=0.25) == 15


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: disposable.gamma([1, -1], 2), "gamma is undefined"),
        (lambda: disposable.phi([0, 0], 2), "phi is undefined"),
        (lambda: disposable.gamma([1, 2], 3), "allows 2 showings"),
        (lambda: disposable.rho(rb.sphere(500, 16), 50), "not feasible"),
        (lambda: disposable.hypercube_phi(9, dim=3), "8 corners"),
        (lambda: linear.confidence_radius(1.0, delta=0), "delta"),
        (lambda: linear.worst_case_radius(-1, dim=2, delta=0.1), "rounds"),
        (lambda: linear.linucb_regret_bound(9, dim=2, delta=0.1, ridge=0), "ridge"),
    ],
)
def test_inputs_outside_the_assumptions_are_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()
