"""Files saved by a release load without loss. Commit 3390298 wrote them, from synthetic data."""

from pathlib import Path

import numpy as np
import pytest

import recbandits as rb

# What the release itself recommended next, for each user in this order.
EXPECTED = {
    "ratings": {
        "ann": [8, 5, 3, 6, 2, 4, "new", 1],
        " ann": [0, 9, 8, 5, 3, 6, 2, 4, 1, "new"],
        3: [7, 0, 8, 3, "new"],
        "bob": [7, 0, 9, 8, 5, 3, 6, 2, 4, 1, "new"],
    },
    "clicks": {
        "ann": ["2", "0", "6", "new", "5", "7", "3", "1"],
        " ann": ["8", "9", "5", "2", "0", "1", "6", "new", "3", "7"],
        "3": ["3", "new", "7", "2", "8", "4", "6", "0"],
        "bob": ["4", "8", "9", "5", "2", "0", "1", "6", "new", "3", "7"],
    },
}


@pytest.mark.parametrize("kind", EXPECTED)
def test_format_1_round_trips_and_recommends_as_the_release_did(kind, tmp_path):
    path = Path(__file__).parent / f"data/format_1_{kind}.npz"
    recommender = rb.Recommender.load(path)
    recommender.save(tmp_path / "copy.npz")
    with np.load(path) as original, np.load(tmp_path / "copy.npz") as copy:
        for name in original.keys() - {"header", "unanswered"}:
            assert np.array_equal(copy[f"model.{name}"], original[name]), name
        assert recommender.get_history().rating.isna().sum() == len(original["unanswered"]) > 0
    for loaded in recommender, rb.Recommender.load(tmp_path / "copy.npz"):
        assert {user: loaded.recommend(user, n=20) for user in EXPECTED[kind]} == EXPECTED[kind]


@pytest.mark.parametrize("kind", EXPECTED)
def test_format_1_can_be_refitted_and_saved_over_itself(kind, tmp_path):
    path = (Path(__file__).parent / f"data/format_1_{kind}.npz").copy(tmp_path / "saved.npz")
    recommender = rb.Recommender.load(path)
    history = recommender.get_history()
    recommender.refit_model()
    recommender.save(path)
    loaded = rb.Recommender.load(path)
    assert loaded.get_history().equals(history)
    for user, expected in EXPECTED[kind].items():
        assert set(loaded.recommend(user, n=20)) == set(expected)
