"""The hurdle model's picks, and the calls that run a `Recommender` live."""

import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.special import expit
from support import make_clustered_ratings

import recbandits as rb
from recbandits._kernels.hurdle import Activity, Observations, UserPosterior, condition_user
from recbandits.serving.candidates import CANDIDATES

RATINGS = make_clustered_ratings()
POLICIES = ["Hurdle", "EASE", "PopulationUCB"]


def make_selective_ratings(user_count=400, item_count=300):
    """Users rate mostly items of their own parity, and mostly low-numbered ones."""
    rng = np.random.default_rng(0)
    is_match = np.arange(user_count)[:, None] % 2 == np.arange(item_count) % 2
    chances = expit(3 * is_match - 2 - np.arange(item_count) / 60)
    user, item = np.nonzero(rng.random(chances.shape) < chances)
    return pd.DataFrame({"user": user, "item": item, "rating": rng.integers(3, 6, len(user))})


@pytest.mark.parametrize("reward", [np.nan, 1.5])
def test_one_update_matches_the_exact_posterior(reward):
    rows = np.array([[[-1.0, 1.2], [0.5, 0.7]]])
    posterior = UserPosterior(np.zeros(1), np.zeros((1, 1)), np.ones((1, 1, 1)))
    activity = Activity(np.empty((0, 1)), np.empty(0), np.empty((0, 1)), np.empty((0, 1, 1)))
    observations = Observations(rows, np.array([reward]), np.ones(1), np.zeros(1, bool))
    condition_user(posterior, activity, observations, np.empty((2, 1)))
    z = np.linspace(-8, 8, 2001)
    take_up = expit(-1 + 1.2 * z)
    likelihood = (
        1 - take_up if np.isnan(reward) else take_up * stats.norm.pdf(reward, 0.5 + 0.7 * z)
    )
    weights = stats.norm.pdf(z) * likelihood
    assert posterior.means[0, 0] == pytest.approx(np.average(z, weights=weights), abs=0.01)
    assert posterior.covariances[0, 0, 0] == pytest.approx(
        np.cov(z, aweights=weights, ddof=0), abs=0.01
    )


def test_ignored_offers_move_the_picks_to_other_items():
    recommender = rb.Recommender.fit(make_selective_ratings())
    for parity in 0, 1:
        recommender.recommend(f"user {parity}", n=6, among=range(parity, 40, 2))
        assert (recommender.rank_items(f"user {parity}", n=5).index % 2 != parity).all()


def test_scores_are_calibrated_chances_of_a_like():
    ratings = make_selective_ratings()
    shares = (ratings.rating >= 4).groupby(ratings["item"]).sum() / 400
    scores = rb.Recommender.fit(ratings, like_threshold=4).rank_items("new", n=50)
    assert scores.mean() == pytest.approx(shares[scores.index].mean(), abs=0.04)


def test_the_pruned_search_returns_the_head_of_the_full_ranking(rng):
    recommender = rb.Recommender.fit(make_selective_ratings())
    for item in rng.integers(100, size=15):
        recommender.observe("a", item, rng.integers(3, 6))
        assert recommender.rank_items("a", n=7).equals(recommender.rank_items("a", n=999)[:7])


@pytest.mark.parametrize("policy", CANDIDATES)
def test_ranking_records_nothing_and_gives_the_order_of_recommend(policy):
    recommender = rb.Recommender.fit(RATINGS, policy=policy)
    for user in "new", 5, "new":
        state = pickle.dumps(recommender)
        ranking = recommender.rank_items(user, n=4)
        assert pickle.dumps(recommender) == state
        assert np.isfinite(ranking).all()
        assert recommender.recommend(user, n=4) == ranking.index.tolist()


@pytest.mark.parametrize("policy", POLICIES)
def test_a_refit_keeps_the_history_and_late_ratings_answer_their_offers(policy):
    recommender = rb.Recommender.fit(RATINGS, policy=policy)
    first, second, third = recommender.recommend("a", n=3)
    recommender.observe("a", second, 2)
    history = recommender.get_history()
    assert history[:-3].to_numpy().tolist() == RATINGS.to_numpy().tolist()
    recommender.refit_model()
    assert recommender.get_history().equals(history)
    recommender.observe("a", first, 5)
    ratings = recommender.get_history().query("user == 'a'").fillna({"rating": 0})
    assert sorted(zip(ratings.rating, ratings["item"], strict=True)) == [
        (0, third),
        (2, second),
        (5, first),
    ]
    assert len(recommender.recommend("a", n=99)) == 37


def test_a_late_rating_counts_as_an_immediate_one():
    recommender = rb.Recommender.fit(make_selective_ratings())
    for user in "immediate", "late":
        for item in 0, 1, 2, 3:
            recommender.recommend(user, among=[item])
            if (user, item) == ("immediate", 0):
                recommender.observe(user, 0, 5)
    recommender.observe("late", 0, 5)
    assert recommender.rank_items("late").equals(recommender.rank_items("immediate"))


@pytest.mark.parametrize("policy", POLICIES)
def test_removed_items_and_users_stay_removed(policy, tmp_path):
    recommender = rb.Recommender.fit(RATINGS, policy=policy)
    recommender.observe("secret", 1, 5)
    recommender.remove_items([2, 3])
    recommender.remove_user("secret")
    recommender.remove_user(7)
    recommender.refit_model()
    recommender.save(tmp_path / "saved")
    assert b"secret" not in (tmp_path / "saved").read_bytes()
    loaded = rb.Recommender.load(tmp_path / "saved")
    assert set(loaded.get_history().user) == set(range(120)) - {7}
    assert set(loaded.recommend(7, n=99)) == set(range(40)) - {2, 3}
    loaded.add_items(item_ids=[3])
    assert loaded.recommend(7, n=99) == [3]


@pytest.mark.parametrize("policy", ["Hurdle", "Greedy"])
def test_a_refit_keeps_the_vector_of_an_unrated_new_item(policy):
    recommender = rb.Recommender.fit(RATINGS, policy=policy)
    recommender.add_items(recommender.item_vectors.loc[[2, 3]].set_axis(["even", "odd"]))
    recommender.refit_model()
    assert [recommender.recommend(user, among=["even", "odd"]) for user in (0, 1)] == [
        ["even"],
        ["odd"],
    ]


@pytest.mark.parametrize("objective", ["like", "rating"])
def test_exploration_finds_the_good_items_of_a_launch(objective):
    rng = np.random.default_rng(0)
    qualities = np.r_[np.linspace(-1, 1, 12), rng.normal(0, 0.8, 40)]
    truth = (3 + qualities + 0.7 * rng.normal(size=(700, 52))).round().clip(1, 5)
    user, item = np.nonzero(rng.random((200, 12)) < 0.9)
    ratings = pd.DataFrame({"user": user, "item": item, "rating": truth[user, item]})

    def measure_launch(exploration):
        recommender = rb.Recommender.fit(ratings, objective=objective, exploration=exploration)
        recommender.add_items(item_ids=range(12, 52))
        for user in range(200, 700):
            for item in recommender.recommend(user, n=3):
                recommender.observe(user, item, truth[user, item])
        return recommender.get_history().rating[-1500:].mean()

    assert measure_launch(1) > measure_launch(0) + 0.1


@pytest.mark.parametrize("kind", ["ratings", "clicks"])
def test_a_copy_acts_as_the_original_through_random_calls(kind, rng):
    ratings = RATINGS if kind == "ratings" else RATINGS.query("rating > 3").assign(rating=1)
    original = rb.Recommender.fit(ratings)
    copy = pickle.loads(pickle.dumps(original))
    item_count = 40
    for step in range(200):
        user = int(rng.integers(117, 126))
        item = int(rng.integers(item_count - 8, item_count))
        rating = int(rng.integers(1, 6) if kind == "ratings" else rng.integers(2))
        for recommender in original, copy:
            if step % 20 == 0:
                recommender.add_items(item_ids=[item_count])
            elif step == 110:
                recommender.refit_model()
            elif step % 3:
                recommender.observe(user, item, rating)
            else:
                recommender.recommend(user, n=2)
        item_count += step % 20 == 0
        copy = pickle.loads(pickle.dumps(copy))
        assert copy.rank_items(user).equals(original.rank_items(user))


def test_each_impression_is_a_trial():
    """Everyone clicks A once. Averaging each pair would give it a rate of 0.33, and B 0.3."""
    showings = [1, 1, 2, 3, 6, 8, 11, 15, 25, 40]
    rows = [
        (user, "A", int(index == 0)) for user in range(20) for index in range(showings[user % 10])
    ]
    rows += [(user, "B", int(index < 3)) for user in range(20) for index in range(10)]
    recommender = rb.Recommender.fit(pd.DataFrame(rows, columns=["user", "item", "click"]))
    assert recommender.recommend("new", 2) == ["B", "A"]


def test_a_named_favourite_brings_the_item_that_its_fans_like():
    ratings = make_selective_ratings()
    fans = pd.DataFrame(
        {"user": np.arange(400, 440).repeat(2), "item": [290, 291] * 40, "rating": 5}
    )
    recommender = rb.Recommender.fit(pd.concat([ratings, fans]))
    assert 291 not in recommender.rank_items("a", n=3).index
    recommender.observe("a", 290, 5)
    assert recommender.recommend("a") == [291]


@pytest.mark.parametrize("method", ["fit", "load"])
def test_a_constructor_called_on_an_instance_is_refused(method):
    with pytest.raises(TypeError, match="refit_model"):
        getattr(rb.Recommender.fit(RATINGS), method)(RATINGS)


def test_a_long_volunteered_history_is_scored_as_a_fitted_one():
    ratings = make_selective_ratings()
    recommender = rb.Recommender.fit(ratings)
    for item, rating in ratings.query("user == 0")[["item", "rating"]].to_numpy():
        recommender.observe("copy", item, rating)
    expected = recommender.rank_items(0, n=30)
    assert recommender.rank_items("copy", n=300)[expected.index].to_numpy() == pytest.approx(
        expected, abs=0.05
    )


def test_a_refit_keeps_the_scores_of_a_user_with_one_favourite_and_of_a_new_item():
    recommender = rb.Recommender.fit(make_selective_ratings())
    recommender.add_items({"sequel": recommender.item_vectors.loc[0]})
    recommender.observe("a", 2, 5)
    for user in range(0, 30, 2):
        recommender.observe(user, "sequel", 5)
    before = recommender.rank_items("a", among=["sequel", 4, 6])
    recommender.refit_model()
    after = recommender.rank_items("a", among=["sequel", 4, 6])
    assert after[before.index].to_numpy() == pytest.approx(before, rel=0.25)
