"""Running the candidates on one fold of held-out users."""

import dataclasses
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from recbandits._typing import FloatArray, IntArray
from recbandits.evaluation.protocol import play_user
from recbandits.experiment.simulate import simulate
from recbandits.serving._engine import Config, Engine, TrainingSet
from recbandits.serving._linear import POLICY_FACTORIES, Fit, LinearEngine, pack_arrays
from recbandits.serving._log import NO_ENTRIES, Entries
from recbandits.serving.candidates import CANDIDATES
from recbandits.worlds.replay import Replay
from recbandits.worlds.world import World

SIMULATED_ITEM_COUNT = 2000
# The linear policies are all alike in ignoring what a user does not rate, so these stand for them.
LINEAR_IN_CATALOGUE = ("Top rated", "PopulationUCB")


def evaluate_fold(
    config: Config,
    entries: Entries,
    table: sparse.csr_array,
    vectors: FloatArray | None,
    users: IntArray,
) -> pd.DataFrame:
    """Fit without `users`, and return their regret and reward by evaluation, policy and setting.

    `table` holds the rewards of `entries`, with any sampled zeros.
    """
    rng = np.random.default_rng(config.seed)
    fit = Fit.from_rewards(table[np.setdiff1d(np.arange(table.shape[0]), users)], vectors, rng)
    test_table = table[users]
    rows = list(_simulate_linear(config, fit, test_table, rng))
    best_totals = rows[0]["regret"] + rows[0]["reward"]  # in replay

    is_tested = np.isin(entries.users, users)
    ratings = _merge_repeats(config, entries.select(is_tested), users)
    likes = [
        set(np.array(list(own))[config.mark_likes(np.array(list(own.values())))].tolist())
        for own in ratings
    ]
    max_likes = np.minimum([len(own) for own in likes], config.horizon)
    training = TrainingSet(entries.select(~is_tested), table.shape[0], table.shape[1], vectors)
    for labels, engine in _create_engines(config, training, fit):
        if labels["evaluation"] == "catalogue":
            picks = [
                play_user(engine, user, own, table.shape[1]) for user, own in enumerate(ratings)
            ]
            rewards = np.array(
                [len(own.intersection(items)) for own, items in zip(likes, picks, strict=True)],
                np.float64,
            )
            rows.append(labels | {"regret": max_likes - rewards, "reward": rewards})
        else:
            rewards = np.array(
                [_replay_user(engine, user, own, test_table) for user, own in enumerate(ratings)]
            )
            rows.append(labels | {"regret": best_totals - rewards, "reward": rewards})
    return pd.concat(pd.DataFrame(row | {"user": users}) for row in rows)


def _simulate_linear(
    config: Config, fit: Fit, test_table: sparse.csr_array, rng: np.random.Generator
) -> Iterator[dict[str, Any]]:
    """Yield every setting of every linear policy, in replay and then in the fitted world."""
    items = fit.model.items
    noise = fit.model.noise
    horizon = config.horizon
    rated = np.unique(test_table.indices)
    popular = np.argsort(-fit.counts, kind="stable")[: max(SIMULATED_ITEM_COUNT, 5 * horizon)]
    drawn = fit.model.infer_users(test_table, rng)
    budget = None if config.repeats else 1
    worlds = {
        "replay": (
            Replay(items[rated], test_table[:, rated], horizon, noise, config.repeats),
            rated,
        ),
        "fitted world": (World(items[popular], drawn, horizon, noise, budget), popular),
    }
    for evaluation, (world, shown) in worlds.items():
        restricted_fit = fit.select_items(shown)
        for name, create_policy in POLICY_FACTORIES.items():
            for index, settings in enumerate(CANDIDATES[name].list_settings()):
                policies = {name: create_policy(restricted_fit, **settings)}
                trace = simulate(world, policies, seed=config.seed, progress=False).traces[name]
                labels = {"evaluation": evaluation, "policy": name, "setting": index}
                yield labels | {"regret": trace.regret[0], "reward": trace.reward[0]}


def _create_engines(
    config: Config, training: TrainingSet, fit: Fit
) -> Iterator[tuple[dict[str, Any], Engine]]:
    """Yield the engines that play one user at a time. In replay they have default settings."""
    for name, candidate in CANDIDATES.items():
        is_linear = candidate.engine is LinearEngine
        if is_linear and name not in LINEAR_IN_CATALOGUE:
            continue
        fits = {}
        for index, settings in enumerate(candidate.list_settings()):
            own = dataclasses.replace(
                config,
                policy=name,
                settings=settings,
                objective=candidate.objectives[0],
                repeats=False,
            )
            key = settings.get("ridge")  # the only setting that changes a fit
            if key not in fits:
                rng = np.random.default_rng(config.seed)
                fits[key] = (
                    pack_arrays(fit, NO_ENTRIES[:3], 0)
                    if is_linear
                    else candidate.engine.fit(own, training, rng)
                )
            labels = {"policy": name, "setting": index}
            yield labels | {"evaluation": "catalogue"}, candidate.engine(own, fits[key])
            if not is_linear and settings == candidate.get_default_settings():
                own = dataclasses.replace(
                    own, objective=candidate.objectives[-1], repeats=config.repeats
                )
                yield labels | {"evaluation": "replay"}, candidate.engine(own, fits[key])


def _merge_repeats(config: Config, entries: Entries, users: IntArray) -> list[dict[int, float]]:
    """Return each user's rating of each item. Among impressions, any click counts."""
    method = "sum" if config.scale.kind == "counts" else "max" if config.is_impressions else "mean"
    merged = pd.Series(entries.ratings).groupby([entries.users, entries.items]).agg(method)
    ratings: dict[int, dict[int, float]] = {user: {} for user in users.tolist()}
    for (user, item), rating in merged.to_dict().items():
        ratings[user][item] = rating
    return list(ratings.values())


def _replay_user(
    engine: Engine, user: int, ratings: Mapping[int, float], table: sparse.csr_array
) -> float:
    """Return the total reward of picks from one row of `table`."""
    row = slice(*table.indptr[user : user + 2])
    candidates = table.indices[row].astype(np.int64)
    rewards = dict(zip(candidates.tolist(), table.data[row].tolist(), strict=True))
    return sum(
        rewards[item] for item in play_user(engine, user, ratings, table.shape[1], candidates)
    )
