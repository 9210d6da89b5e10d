"""At the paper's scale, a checkpoint is reused only for the same world, policy and code."""

import importlib
import sys

import pandas as pd
import pytest
from support import make_world

import recbandits as rb
from recbandits._system import checkpoints
from recbandits.book.chapter import Chapter

POLICY_MODULE = """
class Fixed:
    def start(self, task, rng):
        import lazy_setting
        self.item = {item} + lazy_setting.OFFSET
    def select(self, users):
        return [self.item] * len(users)
    def update(self, users, shown, rewards):
        pass
"""


@pytest.fixture(autouse=True)
def enter_notebook_directory(tmp_path, monkeypatch):
    (tmp_path / "notebooks").mkdir()
    monkeypatch.chdir(tmp_path / "notebooks")


def simulate_with_checkpoints(world, policies, seed=0):
    return Chapter("01", "paper", seed, 1).simulate(world, policies, runs=2)


def test_a_finished_run_is_not_repeated_unless_its_file_is_corrupt(tmp_path):
    world = make_world(n_users=40, budget=1)
    policies = {"a": rb.LinUCB(), "b": rb.Thompson()}

    def get_modification_times():
        return {path: path.stat().st_mtime_ns for path in tmp_path.glob("build/checkpoints/*")}

    assert (
        simulate_with_checkpoints(world, policies)
        .summary()
        .equals(rb.simulate(world, policies, 2).summary())
    )
    before = get_modification_times()
    expected = rb.simulate(world, policies, runs=2).log("b", run=1)
    assert simulate_with_checkpoints(world, policies).log("b", run=1).equals(expected)
    assert len(before) == 4
    assert get_modification_times() == before
    for path in before:
        path.write_bytes(b"")
    assert simulate_with_checkpoints(world, policies).log("b", run=1).equals(expected)
    assert not simulate_with_checkpoints(world, policies, seed=1).log("b", run=1).equals(expected)


def test_each_world_has_its_own_checkpoint():
    for exponent in -1, -3:
        world = make_world(n_items=8, horizon=4, memory=rb.Memory(1, exponent))
        expected = rb.simulate(world, {"a": rb.LinUCB()}, runs=2).summary()
        assert simulate_with_checkpoints(world, {"a": rb.LinUCB()}).summary().equals(expected)


def test_an_edit_to_an_imported_module_invalidates_the_checkpoint(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    for item, offset in (1, 0), (10, 0), (10, 20):
        sources = {
            "my_policy": POLICY_MODULE.format(item=item),
            "lazy_setting": f"OFFSET = {offset}",
        }
        for name, source in sources.items():
            path = tmp_path / f"{name}.py"
            if not path.exists() or path.read_text() != source:
                path.write_text(source)
            monkeypatch.delitem(sys.modules, name, raising=False)
        monkeypatch.setattr(checkpoints, "_module_stamps", {})  # as in a new kernel
        importlib.invalidate_caches()
        policy = importlib.import_module("my_policy").Fixed()
        assert set(simulate_with_checkpoints(make_world(), {"a": policy}).log("a")["item"]) == {
            item + offset
        }


def test_run_grid_labels_its_cases_and_resumes_after_a_failure():
    calls = []

    def compute_product(a, b):
        calls.append((a, b))
        if len(calls) == 3:
            raise KeyError("interrupted")
        return pd.DataFrame({"product": [a * b]})

    with pytest.raises(KeyError):
        Chapter("01", "paper", n_jobs=1).run_grid(compute_product, a=[1, 2], b=[3, 5])
    table = Chapter("01", "paper", n_jobs=1).run_grid(compute_product, a=[1, 2], b=[3, 5])
    assert table.to_numpy().tolist() == [[3, 1, 3], [5, 1, 5], [6, 2, 3], [10, 2, 5]]
    assert calls == [(1, 3), (1, 5), (2, 3), (2, 3), (2, 5)]
