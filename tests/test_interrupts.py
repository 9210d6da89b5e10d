"""After Ctrl-C, state is consistent and the exception is KeyboardInterrupt."""

import copy
import itertools
import re
import signal
import sys
import time

import numpy as np
import pytest
from support import make_clustered_ratings, make_world

import recbandits as rb
from recbandits._system.interrupts import defer_interrupts

USERS = np.arange(6)


@pytest.fixture(autouse=True)
def install_default_handler():
    """A process that is started in the background ignores SIGINT."""
    original = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler
    signal.signal(signal.SIGINT, original)


def interrupt_at_line(line_index, function):
    """Raise SIGINT before executed library line `line_index`. Return whether it was raised."""
    line_counter = itertools.count()

    def trace_line(frame, event, argument):
        module = frame.f_globals.get("__name__", "")
        if not module.startswith("recbandits") or module.endswith("interrupts"):
            return None
        if event == "line" and next(line_counter) == line_index:
            signal.raise_signal(signal.SIGINT)
        return trace_line

    sys.settrace(trace_line)
    try:
        function()
    except KeyboardInterrupt:
        return True
    finally:
        sys.settrace(None)
    assert next(line_counter) <= line_index, "the interrupt was lost"
    return False


def assert_atomic(original, apply_change, get_snapshot, stride):
    apply_change(changed := copy.deepcopy(original))
    outcomes = [get_snapshot(copy.deepcopy(original)), get_snapshot(changed)]
    assert outcomes[0] != outcomes[1]
    for line_index in itertools.count(step=stride):
        subject = copy.deepcopy(original)
        if not interrupt_at_line(line_index, lambda subject=subject: apply_change(subject)):
            break
        assert get_snapshot(subject) in outcomes, line_index
    assert line_index > 0


@pytest.mark.parametrize(
    ("apply_change", "stride"),
    [
        (lambda recommender: recommender.observe("ann", 3, 5), 1),
        (lambda recommender: recommender.recommend("ann", n=2), 5),
        (lambda recommender: recommender.add_items(item_ids=["new"]), 15),
        (lambda recommender: recommender.remove_user(3), 15),
    ],
)
def test_a_recommender_call_is_atomic(apply_change, stride):
    def get_snapshot(recommender):
        recommender.observe("bob", 4, 1)
        return [recommender.recommend(user, n=20) for user in ("ann", "bob", 3)]

    assert_atomic(
        rb.Recommender.fit(make_clustered_ratings(12, 10)), apply_change, get_snapshot, stride
    )


@pytest.mark.parametrize(
    ("policy", "stride"),
    [
        (rb.LinUCB(), 1),
        (rb.ProjectedLinUCB(1, warm_up=1), 3),
        (rb.LowRankLinUCB(2, warm_up=0.05, iterations=1), 25),
        (rb.Lookahead(rb.Memory(1, -1), depth=1), 9),
        (rb.BanditCombiner([rb.LinUCB(), rb.Greedy()]), 25),
    ],
)
def test_a_policy_update_is_atomic(policy, stride):
    world = make_world(horizon=4)

    def update_policy(policy):
        policy.update(USERS, USERS, world.means(USERS, USERS))

    def get_snapshot(policy):
        picks = []
        for _ in range(3):
            picks.append(policy.select(USERS).tolist())
            policy.update(USERS, picks[-1], world.means(USERS, picks[-1]))
        return picks

    policy.start(world.task, np.random.default_rng(0))
    assert_atomic(policy, update_policy, get_snapshot, stride)


@pytest.mark.skipif(not hasattr(signal, "setitimer"), reason="needs a POSIX timer")
@pytest.mark.parametrize(
    "policy", [rb.PopulationUCB(), rb.LowRankLinUCB(2), rb.AlternatingHeuristic()]
)
def test_an_interrupt_in_compiled_code_stays_a_keyboard_interrupt(policy, rng, monkeypatch):
    world = make_world(n_items=300, n_users=40, budget=1)
    users = np.arange(40)

    def serve_users():
        policy.start(world.task, np.random.default_rng(0))
        for _ in range(10):
            shown = policy.select(users)
            policy.update(users, shown, world.means(users, shown))

    def serve_until_interrupted(delay):
        deadline = time.monotonic() + 30
        signal.setitimer(signal.ITIMER_REAL, delay)
        while time.monotonic() < deadline:
            serve_users()

    def retry_after_finaliser(unraisable):
        """Python discards what any finaliser raises. An interrupt lost in numba still fails."""
        if re.search("deallocator|weakref|generator", unraisable.err_msg or ""):
            signal.setitimer(signal.ITIMER_REAL, 0.01)

    serve_users()  # to compile
    monkeypatch.setattr(sys, "unraisablehook", retry_after_finaliser)
    original = signal.signal(signal.SIGALRM, signal.default_int_handler)
    try:
        for delay in rng.uniform(0.002, 0.03, 40):
            with pytest.raises(KeyboardInterrupt):
                serve_until_interrupted(delay)
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, original)


@pytest.mark.parametrize(("signal_count", "expected"), [(1, ["finished"]), (2, [])])
def test_a_second_interrupt_is_not_deferred(signal_count, expected):
    steps = []

    @defer_interrupts
    def raise_signals():
        for _ in range(signal_count):
            signal.raise_signal(signal.SIGINT)
        steps.append("finished")

    with pytest.raises(KeyboardInterrupt):
        raise_signals()
    assert steps == expected
