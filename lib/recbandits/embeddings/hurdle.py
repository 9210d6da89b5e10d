"""The hurdle model: whether a user takes up an item, and how much they then like it.

With x = (1, z) for a user's vector z,

    P(takes up item i) = sigmoid(a_i . x),    reward if so = b_i . x + noise,

and z comes from a mixture of Gaussians. The fit is variational EM on the *core*, the most rated
items. The other items are then fitted to those users.
"""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from recbandits._arrays import split_rows
from recbandits._core.linalg import compute_root, compute_top_eigenvectors
from recbandits._kernels.hurdle import RATING, TAKE_UP
from recbandits._typing import FloatArray, IntArray
from recbandits._validation import check_available_memory
from recbandits.embeddings._variational import (
    Cells,
    ItemGroup,
    ItemPriors,
    Moments,
    RowPrior,
    TakeUpLikelihood,
    UserGroup,
)

SWEEP_COUNT = 25
FOLD_IN_SWEEP_COUNT = 5  # for rows that are fitted while the other side is fixed
MAX_COMPONENT_COUNT = 12
MIN_CORE_SIZE = 600
MAX_CORE_SIZE = 2000
MIN_CORE_RATING_COUNT = 30
MAX_CORE_CELL_COUNT = 10**7  # beyond this, the sweeps use a sample of the users
USER_SAMPLE_SIZE = 1500  # for an item's sum over all the users who did not take it up
GROUP_SIZE = 4096  # rows fitted at once, outside the core
MIN_SINGLE_PRECISION_SIZE = (
    10**6
)  # users by core items, from which speed matters more than the last digits


class HurdleModel(NamedTuple):
    """A fit, in coordinates where the population of z has mean 0 and covariance about I."""

    rows: FloatArray  # (K, 2, 1 + d), each item's a and b
    noise_variance: float  # infinite if there are only take-ups
    weights: FloatArray  # (J,), of the mixture
    means: FloatArray  # (J, d)
    covariances: FloatArray  # (J, d, d)
    user_means: FloatArray  # (users, d)
    new_item_slopes: FloatArray  # (2, 1 + side features, 1 + d), to a new item's prior mean
    new_item_covariance: FloatArray  # (2, 1 + d, 1 + d), around that mean
    new_covariances: FloatArray  # (new items, 2, 1 + d, 1 + d), their posteriors


def fit_hurdle(
    cells: Cells, side_features: FloatArray, new_items: IntArray, rng: np.random.Generator
) -> HurdleModel:
    """Fit `cells`, which have a row for each user, and standardised rewards.

    `side_features`, shape (K, 1 + f), start with a column of ones and inform each item's prior.
    `new_items` shape no prior, and keep their posterior covariances.
    """
    user_count, item_count = cells.successes.shape
    dim = choose_dimension(
        user_count, item_count - len(new_items), cells.successes.nnz + cells.trials.nnz
    )
    check_available_memory(
        f"a fit to {user_count:,} users and {item_count:,} items",
        5 * dim**2 * user_count + 64 * dim * item_count + 120 * cells.is_rated.nnz,
    )
    if user_count * min(item_count, MIN_CORE_SIZE) >= MIN_SINGLE_PRECISION_SIZE:
        cells = Cells._make([*(table.astype(np.float32) for table in cells[:4]), *cells[4:]])
    by_item = cells.transpose()
    counts = np.diff((by_item.successes + by_item.trials).indptr)
    old_items = np.setdiff1d(np.arange(item_count), new_items)
    old_items = old_items[np.argsort(-counts[old_items], kind="stable")]
    core_size = np.clip(np.sum(counts >= MIN_CORE_RATING_COUNT), MIN_CORE_SIZE, MAX_CORE_SIZE)
    core, tail = np.split(old_items, [core_size])
    take_up_counts = by_item.successes.sum(axis=1) + 0.5
    trial_counts = (
        by_item.trials.sum(axis=1) + by_item.is_complete_row * cells.is_complete_row.sum() + 1
    )
    shares = take_up_counts / trial_counts
    features = np.c_[side_features, np.log(shares / (1 - shares))]

    items, users, user_covariance, noise_variance = _fit_core(
        by_item.select_rows(core), features[core], dim, rng
    )
    rows = np.zeros((item_count, 2, dim + 1))
    rows[core] = items.means
    covariance_sum = items.covariances.sum(axis=0, dtype=np.float64)
    probabilities = _compute_sampling_probabilities(cells)

    def fold_in(
        group: IntArray, features: FloatArray, priors: ItemPriors, learns_prior: bool
    ) -> ItemGroup:
        items = ItemGroup(by_item.select_rows(group), features[group], priors)
        for sweep in range(FOLD_IN_SWEEP_COUNT):
            items.fit_take_up(
                users, _sample_users(probabilities, rng), 0.7 if sweep else 1.0, learns_prior
            )
        if noise_variance < np.inf:
            items.fit_ratings(
                users, noise_variance, prior_step_count=FOLD_IN_SWEEP_COUNT * learns_prior
            )
        rows[group] = items.means
        return items

    priors = items.priors
    for index, group in enumerate(split_rows(rng.permutation(tail), GROUP_SIZE)):
        items = fold_in(group, features, priors, learns_prior=index == 0)
        priors = items.priors
        covariance_sum += items.covariances.sum(axis=0)

    priors = _fit_new_item_priors(rows[old_items], covariance_sum, side_features[old_items])
    new_covariances = np.empty((0, 2, dim + 1, dim + 1))
    if len(new_items):
        new_covariances = fold_in(new_items, side_features, priors, learns_prior=False).covariances

    is_typical = (
        cells.is_complete_row if cells.is_complete_row.any() else np.diff(cells.trials.indptr) > 0
    )
    user_means = users.means[:, 1:].astype(np.float64)
    metric: Any = sum(
        weight * (rows[core, head, 1:].T * shares[core]) @ rows[core, head, 1:]
        for head, weight in ((TAKE_UP, 1), (RATING, 2))
    )
    weights, means, covariances = _fit_mixture(user_means[is_typical], user_covariance, metric, rng)
    model = HurdleModel(
        rows=rows,
        noise_variance=noise_variance,
        weights=weights,
        means=means,
        covariances=covariances,
        user_means=user_means,
        new_item_slopes=np.array([priors.take_up.slopes, priors.rating.slopes]),
        new_item_covariance=np.array([priors.take_up.covariance, priors.rating.covariance]),
        new_covariances=new_covariances,
    )
    return _whiten_users(model)


def choose_dimension(user_count: int, item_count: int, cell_count: int) -> int:
    """Return the dimension of z: 16, or more where there are many cells for each row."""
    cells_per_row = cell_count / (user_count + item_count)
    dim = 24 if cell_count >= 300_000 and cells_per_row >= 25 else 16
    return max(1, min(dim, user_count - 1, item_count - 1))


def _fit_core(
    by_item: Cells, features: FloatArray, dim: int, rng: np.random.Generator
) -> tuple[ItemGroup, Moments, FloatArray, float]:
    """Return the core, every user's moments, their mean posterior covariance, and the noise."""
    by_user = by_item.transpose()
    user_count, core_size = by_user.successes.shape
    sample = np.sort(rng.permutation(user_count)[: MAX_CORE_CELL_COUNT // max(core_size, 1000)])
    cells = by_user.select_rows(sample)
    users = UserGroup(
        cells, _initialise_users(cells, dim), RowPrior(np.zeros((1, dim)), np.eye(dim))
    )
    items = ItemGroup(cells.transpose(), features, _create_priors(features.shape[1], dim))
    probabilities = _compute_sampling_probabilities(cells)
    noise_variance = 0.6 if cells.is_rated.nnz else np.inf
    for sweep in range(SWEEP_COUNT):
        # The last steps are short, to average out the sampling of users.
        step = 1.0 if sweep == 0 else 0.7 if sweep < SWEEP_COUNT - 8 else 0.3
        items.fit_take_up(users.moments, _sample_users(probabilities, rng), step, learns_prior=True)
        if cells.is_rated.nnz:
            residual_sum = items.fit_ratings(users.moments, noise_variance, prior_step_count=1)
            noise_variance = max((residual_sum + 0.5) / (cells.is_rated.nnz + 1), 1e-3)
        item_moments = items.get_moments(TAKE_UP), items.get_moments(RATING)
        users.fit(*item_moments, noise_variance, step, learns_prior=True)
    user_covariance = users.covariances.mean(axis=0, dtype=np.float64)
    if len(sample) == user_count:
        return items, users.moments, user_covariance, noise_variance

    moments = Moments(
        *(np.empty((user_count, array.shape[1]), array.dtype) for array in users.moments)
    )
    moments.means[sample], moments.squares[sample] = users.moments
    for group in split_rows(np.setdiff1d(np.arange(user_count), sample), GROUP_SIZE):
        others = UserGroup(
            by_user.select_rows(group), users.prior.slopes.repeat(len(group), 0), users.prior
        )
        for sweep in range(FOLD_IN_SWEEP_COUNT):
            others.fit(*item_moments, noise_variance, 0.7 if sweep else 1.0, learns_prior=False)
        moments.means[group], moments.squares[group] = others.moments
    items.likelihood = TakeUpLikelihood(by_item)
    probabilities = _compute_sampling_probabilities(by_user)
    for sweep in range(FOLD_IN_SWEEP_COUNT):
        items.fit_take_up(
            moments, _sample_users(probabilities, rng), 1 / (sweep + 1), learns_prior=False
        )
    if by_item.is_rated.nnz and noise_variance < np.inf:
        items.fit_ratings(moments, noise_variance, prior_step_count=1)
    return items, moments, user_covariance, noise_variance


def _create_priors(feature_count: int, dim: int) -> ItemPriors:
    """The features are 1, the side features, and the take-up log-odds, for the intercept."""
    slopes = np.zeros((feature_count, dim + 1))
    slopes[-1, 0] = 1
    side_count = feature_count - 2
    return ItemPriors(
        take_up=RowPrior(slopes, np.diag(np.r_[0.5, np.full(dim, 0.1)])),
        rating=RowPrior(
            np.zeros((feature_count + dim, dim + 1)), np.diag(np.r_[0.2, np.full(dim, 0.02)])
        ),
        ridges=np.r_[1e-3, np.full(side_count, side_count), 1e-3],
    )


def _initialise_users(cells: Cells, dim: int) -> FloatArray:
    """Return the users' principal components, each with variance 1."""
    from scipy.sparse.linalg import aslinearoperator

    scales = sparse.diags_array((cells.successes.sum(axis=0, dtype=np.float64) + 1) ** -0.25)
    table = sparse.hstack([cells.successes.sign() @ scales, cells.rewards @ scales], "csr")
    ones = aslinearoperator(np.ones((table.shape[0], 1)))
    centred = aslinearoperator(table) - ones @ aslinearoperator(table.mean(axis=0)[None])
    return compute_top_eigenvectors(centred @ centred.T, dim) * np.sqrt(table.shape[0])


def _compute_sampling_probabilities(cells: Cells) -> FloatArray:
    """Return each user's chance of being sampled: in proportion to their take-ups, up to 1."""
    probabilities = cells.successes.sum(axis=1, dtype=np.float64) + 1
    for _ in range(50):
        probabilities = np.minimum(1, probabilities * USER_SAMPLE_SIZE / probabilities.sum())
    return probabilities


def _sample_users(probabilities: FloatArray, rng: np.random.Generator) -> FloatArray:
    """Return importance weights, which are 0 for the users who are not sampled."""
    return (rng.random(len(probabilities)) < probabilities) / probabilities


def _fit_new_item_priors(
    rows: FloatArray, covariance_sum: FloatArray, features: FloatArray
) -> ItemPriors:
    """Return the distribution of the old items, given only their side features."""
    size = rows.shape[2]
    ridges = np.r_[1e-9, np.full(features.shape[1] - 1, features.shape[1])]
    empty = RowPrior(np.zeros((features.shape[1], size)), np.zeros((size, size)))
    take_up, rating = (
        empty.refit(rows[:, head], covariance_sum[None, head], features, ridges)
        for head in (TAKE_UP, RATING)
    )
    return ItemPriors(take_up, rating, ridges)


def _fit_mixture(
    users: FloatArray,
    posterior_covariance: FloatArray,
    metric: FloatArray,
    rng: np.random.Generator,
) -> tuple[FloatArray, FloatArray, FloatArray]:
    """Cluster the users in `metric`, and return the clusters' weights, means and covariances."""
    from sklearn.cluster import KMeans

    user_count, dim = users.shape
    points = users @ compute_root(metric)
    count = min(MAX_COMPONENT_COUNT, 1 + user_count // 20, len(np.unique(points.round(4), axis=0)))
    labels = KMeans(
        count, n_init=1, max_iter=20, random_state=int(rng.integers(2**31))
    ).fit_predict(points)
    clusters = [users[labels == label] for label in np.unique(labels)]
    sizes = np.array([len(cluster) for cluster in clusters])
    scatters = np.array(
        [len(cluster) * np.atleast_2d(np.cov(cluster.T, ddof=0)) for cluster in clusters]
    )
    # Each covariance is shrunk towards the pooled one, by a pseudo-user for each dimension.
    covariances = (scatters + dim * scatters.sum(axis=0) / user_count) / (sizes + dim)[
        :, None, None
    ]
    means = np.array([cluster.mean(axis=0) for cluster in clusters])
    return sizes / user_count, means, covariances + posterior_covariance


def _whiten_users(model: HurdleModel) -> HurdleModel:
    """Change coordinates so that the mixture has mean 0 and covariance I."""
    mean = model.weights @ model.means
    offsets = model.means - mean
    root = np.linalg.cholesky(
        np.tensordot(model.weights, model.covariances, 1) + offsets.T * model.weights @ offsets
    )
    inverse = np.linalg.inv(root)
    transform = np.block(
        [[1.0, np.zeros(len(mean))], [mean[:, None], root]]
    )  # old x = transform @ new x
    return model._replace(
        rows=model.rows @ transform,
        means=offsets @ inverse.T,
        covariances=inverse @ model.covariances @ inverse.T,
        user_means=(model.user_means - mean) @ inverse.T,
        new_item_slopes=model.new_item_slopes @ transform,
        new_item_covariance=transform.T @ model.new_item_covariance @ transform,
        new_covariances=transform.T @ model.new_covariances @ transform,
    )
