import json
import zipfile
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
import pytest
from support import make_clustered_ratings

import recbandits as rb
from recbandits.data.rewards import Scale
from recbandits.serving.candidates import CANDIDATES

RATINGS = make_clustered_ratings()


@pytest.fixture
def recommender():
    return rb.Recommender.fit(RATINGS, horizon=5)


def serve_users(recommender, users, rounds=4):
    """Recommend 2 items for each user and round, and observe a rating for only the second."""
    shown = []
    for user in list(users) * rounds:
        shown.append(recommender.recommend(user, n=2))
        for item in shown[-1][1:]:
            recommender.observe(user, item, 1 + 4 * (item % 2))
    return shown


def get_saved_state(recommender, directory):
    recommender.save(directory / "state")
    return {name: array.tobytes() for name, array in np.load(directory / "state").items()}


@pytest.mark.parametrize("kind", ["ratings", "counts", "clicks"])
@pytest.mark.parametrize("policy", ["Hurdle", "PopulationUCB", "EASE", "ALS"])
def test_a_recommender_learns_preferences_of_new_and_existing_users(kind, policy):
    ratings = RATINGS
    high_rating = 5
    if kind == "counts":
        ratings = RATINGS.assign(rating=3**RATINGS.rating)
        high_rating = 243
        ratings.loc[0, "rating"] = 10**5
    elif kind == "clicks":
        ratings = RATINGS.query("rating > 3").drop(columns="rating")
        high_rating = 1
    recommender = rb.Recommender.fit(
        ratings, horizon=5, policy=policy, like_threshold=81 if kind == "counts" else None
    )
    for item in 1, 3:
        recommender.observe("new", item, high_rating)
    recommender.observe("new", 2, 0 if kind == "clicks" else 1)
    assert [item % 2 for item in recommender.recommend("new", n=5)] == [1] * 5
    assert [item % 2 for item in recommender.recommend(4, n=3)] == [0] * 3
    assert set(recommender.recommend(6, n=99)) == set(range(40)) - set(
        ratings.query("user == 6")["item"]
    )


@pytest.mark.parametrize("policy", CANDIDATES)
def test_every_item_is_recommended_exactly_once(policy):
    recommender = rb.Recommender.fit(RATINGS, horizon=5, policy=policy)
    recommender.observe("a", 7, 2)
    shown = serve_users(recommender, ["a"], rounds=21)
    assert sorted(sum(shown, [])) == [item for item in range(40) if item != 7]
    assert [len(items) for items in shown[-3:]] == [2, 1, 0]


def test_among_limits_one_call_only(recommender):
    assert sorted(recommender.recommend("a", n=5, among=[3, 8, 8])) == [3, 8]
    assert (
        recommender.recommend("a", among=np.array([3, 8]))
        == recommender.recommend("a", among=[])
        == []
    )
    assert len(recommender.recommend("a", n=99)) == 38


def test_repeats_are_allowed_between_calls_and_not_within_one():
    recommender = rb.Recommender.fit(RATINGS, repeats=True)
    recommender.observe("a", 3, 5)
    assert (
        sorted(recommender.recommend("a", n=99))
        == sorted(recommender.recommend("a", n=99))
        == list(range(40))
    )


def test_the_order_of_ratings_does_not_matter(recommender):
    ratings = [(0, 5), (1, 2), (2, 4), (5, 1)]
    for user, order in ("a", ratings), ("b", ratings[::-1]):
        for item, rating in order:
            recommender.observe(user, item, rating)
    assert recommender.recommend("a", n=36) == recommender.recommend("b", n=36)


@pytest.mark.parametrize("policy", CANDIDATES)
def test_a_loaded_recommender_continues_as_the_original_does(policy, tmp_path):
    recommender = rb.Recommender.fit(RATINGS, horizon=5, seed=3, policy=policy)
    serve_users(recommender, ["007", 1000, "é", 3])
    recommender.add_items({101: recommender.item_vectors.loc[1]})
    recommender.save(tmp_path / "saved")
    loaded = rb.Recommender.load(tmp_path / "saved")
    assert serve_users(loaded, ["007", 1000, "new", 3], 9) == serve_users(
        recommender, ["007", 1000, "new", 3], 9
    )
    assert get_saved_state(loaded, tmp_path) == get_saved_state(recommender, tmp_path)
    assert all(name.endswith(".npy") for name in zipfile.ZipFile(tmp_path / "saved").namelist())


def test_growing_the_user_capacity_preserves_state():
    recommender = rb.Recommender.fit(RATINGS, horizon=5, policy="PopulationUCB")
    single_user_recommender = rb.Recommender.fit(RATINGS, horizon=5, policy="PopulationUCB")
    assert serve_users(recommender, ["a"]) == serve_users(single_user_recommender, ["a"])
    serve_users(recommender, range(1000, 2500), rounds=1)
    assert serve_users(recommender, ["a"]) == serve_users(single_user_recommender, ["a"])


@pytest.mark.parametrize("policy", ["Hurdle", "Greedy"])
def test_new_items_are_scored_by_their_own_vectors(rng, policy):
    vectors = pd.DataFrame(rng.normal(size=(42, 3))).assign(parity=np.arange(42) % 2)
    recommender = rb.Recommender.fit(RATINGS, item_vectors=vectors, policy=policy)
    recommender.add_items({"even": [0, 0, 0, 0], "odd": [0, 0, 0, 1]})
    assert recommender.recommend(1, among=["even", "odd"]) + recommender.recommend(
        1, among=[40, 41]
    ) == ["odd", 41]
    assert recommender.recommend(2, among=["even", "odd"]) == ["even"]


def test_a_new_item_with_a_duplicate_vector_ranks_next_to_the_original():
    recommender = rb.Recommender.fit(RATINGS, exploration=0)
    recommender.add_items(recommender.item_vectors.loc[[3]].set_axis(["copy"]))
    assert np.allclose(*recommender.item_vectors.loc[[3, "copy"]].to_numpy())
    recommender.observe("a", 1, 5)
    ranking = recommender.recommend("a", n=40)
    assert abs(ranking.index(3) - ranking.index("copy")) == 1


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda recommender: recommender.observe("new", 99, 4), "unknown item 99"),
        (lambda recommender: recommender.observe("new", "3", 4), "no item '3', but there is 3"),
        (lambda recommender: recommender.observe("new", 3, np.nan), "finite number"),
        (lambda recommender: recommender.observe("new", 3, "4"), "finite number"),
        (lambda recommender: recommender.observe("new", 3, 45), "run from 1 to 5"),
        (lambda recommender: recommender.recommend("5"), "no user '5', but there is 5"),
        (lambda recommender: recommender.recommend(None), "text or a number"),
        (lambda recommender: recommender.recommend("new", n=0), "n must be"),
        (lambda recommender: recommender.recommend("new", among=[1, 99]), "unknown item 99"),
        (lambda recommender: recommender.recommend("new", among="12"), "list of item ids"),
        (
            lambda recommender: recommender.recommend("new", among=recommender.item_vectors[:3]),
            "index or column",
        ),
        (lambda recommender: recommender.recommend("5.0"), "no user '5.0', but there is 5"),
        (lambda recommender: rb.Recommender.fit(RATINGS.assign(rating=0)), "every rating is 0"),
        (
            lambda recommender: recommender.add_items({"x": np.ones(34), 3: np.ones(34)}),
            "id of its own",
        ),
        (lambda recommender: recommender.add_items({"x": [1, 2]}), "model expects 34"),
        (lambda recommender: recommender.add_items({"x": [np.nan] * 34}), "finite"),
        (
            lambda recommender: rb.Recommender.fit(RATINGS.assign(user=list(zip(RATINGS.user)))),
            "text or a number",
        ),
        (lambda recommender: rb.Recommender.fit(RATINGS, policy="UCB"), "policy must be one of"),
        (lambda recommender: rb.Recommender.fit(RATINGS, width=1), "no setting 'width'"),
        (lambda recommender: rb.Recommender.fit(RATINGS, like_threshold=6), "highest rating is 5"),
        (
            lambda recommender: rb.Recommender.fit(RATINGS, policy="Greedy", objective="like"),
            "serves only",
        ),
        (lambda recommender: recommender.add_items(item_ids=["x", 3]), "id of its own"),
        (lambda recommender: recommender.add_items(item_ids=["x", None]), "text or a number"),
        (lambda recommender: recommender.add_items(item_ids="xy"), "list of item ids"),
        (lambda recommender: recommender.add_items(), "either vectors or item_ids"),
        (lambda recommender: recommender.remove_items([1, 99]), "unknown item 99"),
        (lambda recommender: recommender.remove_user("nobody"), "unknown user"),
        (
            lambda recommender: rb.Recommender.fit(
                RATINGS, item_vectors=recommender.item_vectors[1:]
            ),
            "0.* has no vector",
        ),
    ],
)
def test_a_refused_call_changes_nothing(call, message, recommender, tmp_path):
    before = get_saved_state(recommender, tmp_path)
    with pytest.raises(ValueError, match=message):
        call(recommender)
    assert get_saved_state(recommender, tmp_path) == before


def test_a_failed_save_leaves_the_old_file(recommender, tmp_path, monkeypatch):
    recommender.save(path := tmp_path / "saved")
    before = path.read_bytes()

    def raise_disk_full(file, **arrays):
        file.write(b"half")
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(np, "savez", raise_disk_full)
    with pytest.raises(OSError, match="No space"):
        recommender.save(path)
    assert [file_path.read_bytes() for file_path in tmp_path.iterdir()] == [before]


def test_a_corrupt_or_unsupported_file_is_rejected(recommender, tmp_path):
    recommender.save(path := tmp_path / "saved.npz")
    original_bytes = path.read_bytes()
    arrays = dict(np.load(path))
    for content in b"", original_bytes[:-100], original_bytes[:3000] + b"x" + original_bytes[3001:]:
        path.write_bytes(content)
        with pytest.raises(ValueError, match="damaged"):
            rb.Recommender.load(path)
    np.savez(path, **arrays | {"mean": np.array([print], object)})
    with pytest.raises(ValueError, match="allow_pickle"):
        rb.Recommender.load(path)
    np.savez(path, **{name: array for name, array in arrays.items() if name != "model.rows"})
    with pytest.raises(ValueError, match="damaged.*rows"):
        rb.Recommender.load(path)
    header = json.dumps(json.loads(arrays["header"].tobytes()) | {"version": 3})
    np.savez(path, **arrays | {"header": np.frombuffer(header.encode(), np.uint8)})
    with pytest.raises(ValueError, match="format 3.*upgrade"):
        rb.Recommender.load(path)


def test_new_vectors_are_aligned_by_column_name(rng):
    vectors = pd.DataFrame(rng.normal(size=(40, 2)), columns=["x", "y"])
    recommender = rb.Recommender.fit(RATINGS, item_vectors=vectors)
    recommender.add_items({"list": [1, 2], "series": pd.Series({"y": 2, "x": 1})})
    recommender.add_items(pd.DataFrame({"y": [2], "x": [1]}, ["frame"]))
    assert np.ptp(recommender.item_vectors[-3:].to_numpy(), axis=0).max() < 1e-12
    with pytest.raises(ValueError, match=r"labels \['Y', 'X'\]"):
        recommender.add_items(pd.DataFrame({"Y": [2], "X": [1]}, ["renamed"]))


def test_random_picks_are_not_neighbours():
    picks = rb.Recommender.fit(RATINGS, policy="Random").recommend("a", n=10)
    assert np.ptp(picks) > 20


def test_one_outlier_does_not_change_the_scale_from_ratings_to_counts():
    assert Scale.from_ratings(np.r_[RATINGS.rating, 45.0]).kind == "ratings"


def test_one_negative_value_does_not_change_the_scale_from_counts_to_ratings(rng):
    scale = Scale.from_ratings(np.r_[rng.lognormal(1, 2, 500).round(), -3])
    assert scale.to_rewards(np.array([-3, np.e - 1])).tolist() == [0, 1]


@pytest.mark.parametrize("user", [" ann  ", "Rene\u0301e"])
def test_an_id_means_the_same_in_fit_and_in_serving(user):
    ratings = RATINGS.astype({"user": str}).replace({"user": {"0": user}})
    expected = set(range(40)) - set(ratings["item"][ratings.user == user])
    assert set(rb.Recommender.fit(ratings).recommend(user, n=40)) == expected


def test_a_decimal_is_a_number(recommender):
    recommender.observe("decimal", Decimal(3), Decimal("4.5"))
    recommender.observe("float", 3, 4.5)
    assert recommender.recommend("decimal", n=9) == recommender.recommend("float", n=9)


@pytest.mark.parametrize("policy", ["Hurdle", "Greedy"])
def test_threads_get_the_picks_of_a_serial_run(policy):
    shared, serial = (rb.Recommender.fit(RATINGS, policy=policy) for _ in range(2))
    groups = [[f"{thread}-{index}" for index in range(300)] for thread in range(4)]
    with ThreadPoolExecutor(4) as pool:
        actual = list(pool.map(lambda users: serve_users(shared, users, rounds=2), groups))
    assert actual == [serve_users(serial, users, rounds=2) for users in groups]


def test_a_recommender_and_a_policy_work_from_read_only_memory_maps(recommender, tmp_path):
    policy = rb.LinUCB()
    policy.start(rb.Task(np.eye(3), 1, 5), np.random.default_rng(0))
    joblib.dump((recommender, policy), tmp_path / "dump")
    mapped, mapped_policy = joblib.load(tmp_path / "dump", mmap_mode="r")
    assert serve_users(mapped, ["a", 3]) == serve_users(recommender, ["a", 3])
    mapped_policy.update([0], [2], [9.0])
    assert mapped_policy.select([0]) == [2]


def test_save_replaces_no_other_kind_of_file_and_removes_temporary_files(
    recommender, tmp_path, monkeypatch
):
    (path := tmp_path / "ratings.csv").write_text("user,item")
    with pytest.raises(ValueError, match="not replaced"):
        recommender.save(path)
    assert path.read_text() == "user,item"
    path.unlink()
    with monkeypatch.context() as patch:  # a killed process neither renames nor cleans up
        patch.setattr(Path, "replace", lambda *args: None)
        patch.setattr(Path, "unlink", lambda *args, **kwargs: None)
        recommender.save(path)
    assert [temporary_file.suffix for temporary_file in tmp_path.iterdir()] == [".part"]
    recommender.save(path)
    assert list(tmp_path.iterdir()) == [path]
