import numpy as np
import pandas as pd
import pytest
from support import make_clustered_ratings

import recbandits as rb

each_method = pytest.mark.parametrize("method", ["svd", "als", "nmf"])


@pytest.fixture(scope="module")
def ratings():
    return make_clustered_ratings(80, 60)


@each_method
def test_held_out_users_preferences_are_recovered(ratings, method):
    factors = rb.factorise(ratings, method, dim=2)
    means = factors.test_users @ factors.items.T
    is_preferred = np.equal.outer(factors.test_ids.to_numpy() % 2, factors.item_ids.to_numpy() % 2)
    assert np.corrcoef(means.ravel(), is_preferred.ravel())[0, 1] > 0.85
    assert np.linalg.norm(factors.items, axis=1).max() == pytest.approx(1)
    assert method == "svd" or -1e-12 <= means.min() <= means.max() <= 1 + 1e-12


@each_method
def test_test_users_do_not_affect_the_item_vectors(ratings, method):
    before = rb.factorise(ratings, method, dim=3, n_items=40)
    assert (len(before.train_ids), len(before.test_ids), len(before.items)) == (48, 32, 40)
    changed = ratings.rating.mask(ratings.user.isin(before.test_ids), 9 - ratings.rating)
    after = rb.factorise(ratings.assign(rating=changed), method, dim=3, n_items=40)
    assert after.items == pytest.approx(before.items, abs=1e-10)
    assert not np.allclose(after.test_users, before.test_users)


@each_method
def test_the_order_of_rows_does_not_matter(ratings, method):
    shuffled = rb.factorise(ratings.sample(frac=1, random_state=0), method, dim=3)
    assert shuffled.items == pytest.approx(rb.factorise(ratings, method, dim=3).items, abs=1e-10)


def test_too_little_data_is_named(ratings):
    with pytest.raises(ValueError, match="60 items, 48 training"):
        rb.factorise(ratings, dim=50)
    with pytest.raises(ValueError, match="every rating to be fitted is 1"):
        rb.factorise(ratings.assign(rating=1), dim=2)


def test_movielens():
    ratings = rb.movielens()
    assert (len(ratings), ratings.user.nunique(), ratings["item"].nunique()) == (100_004, 671, 9066)
    assert ratings.title[ratings["item"] == 1].iloc[0] == "Toy Story (1995)"


def test_als_separates_user_bias_from_item_quality():
    """Items 0 to 19 are rated 3 and the rest 2, plus a user bias of 1 or -1.

    Users with bias 1 mostly rate the worse items, whose raw average is therefore the higher.
    """
    user, item = np.indices((400, 40)).reshape(2, -1)
    has_high_bias = user % 2 == 1
    is_good = item < 20
    table = pd.DataFrame({"user": user, "item": item, "rating": 1 + is_good + 2 * has_high_bias})
    is_rated = (has_high_bias != is_good) | ((user // 2 + item) % 3 == 0)
    factors = rb.factorise(table[is_rated], "als", dim=2)
    means = factors.test_users @ factors.items.T
    is_good_item = factors.item_ids.to_numpy() < 20
    # The scale from 1 to 4 becomes [0, 1], so the gap is 1/3, less the ridge shrinkage.
    gap = means[:, is_good_item].mean() - means[:, ~is_good_item].mean()
    assert 0.5 / 3 < gap <= 1 / 3
