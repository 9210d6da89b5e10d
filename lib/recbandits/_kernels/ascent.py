"""Projected gradient ascent on the index of a sequence of actions in the unit ball."""

import numpy as np

from recbandits._kernels.gaussian import compute_variance
from recbandits._kernels.jit import jit_strict, jit_strict_internal
from recbandits._kernels.selection import compute_dot
from recbandits._kernels.spectrum import (
    ROUNDING_ERROR,
    ConfidenceEllipsoid,
    MemoryParameters,
    apply_memory,
    compute_features,
    create_spectrum,
    decompose_window,
)
from recbandits._typing import FloatArray


@jit_strict_internal
def _compute_index(ellipsoid: ConfidenceEllipsoid, x: FloatArray, vector: FloatArray) -> float:
    """Return the index of x, and set `vector` to its gradient, the most optimistic user."""
    mean, covariance, radius = ellipsoid
    sd = np.sqrt(compute_variance(covariance, x, vector)) if radius else 0.0
    for k in range(len(x)):
        vector[k] = mean[k] + (radius * vector[k] / sd if sd else 0.0)
    return compute_dot(x, vector)


@jit_strict_internal
def _divide_difference(
    values: FloatArray, powers: FloatArray, i: int, j: int, exponent: float
) -> float:
    """Return the divided difference of the power between two eigenvalues."""
    if abs(values[i] - values[j]) > 1e-7 * values[j]:
        return (powers[i] - powers[j]) / (values[i] - values[j])
    return exponent * powers[j] / values[j] if values[j] else 0.0


@jit_strict
def evaluate_sequence(
    parameters: MemoryParameters,
    sequence: FloatArray,
    ellipsoid: ConfidenceEllipsoid,
    is_joint: bool,
    gradient: FloatArray,
) -> float:
    """Return the sum of the features' indices, or if `is_joint` their sum's. Fill `gradient`.

    A small change E in the matrix under the power changes entry (i, j) of A, in its eigenbasis, by
    E[i, j] times the divided difference of the power (Daleckii and Krein).
    """
    m = parameters.window
    dim = sequence.shape[1]
    spectrum = create_spectrum(parameters, dim)
    axes = spectrum.axes
    values = spectrum.values
    powers = spectrum.powers
    r = len(axes)
    total = 0.0
    x = np.zeros(dim)
    user = np.empty(dim)
    a_along = np.empty(r)
    u_along = np.empty(r)
    if is_joint:
        for row in compute_features(parameters, sequence):
            for k in range(dim):
                x[k] += row[k]
        _compute_index(ellipsoid, x, user)
    gradient[:] = 0.0
    for t in range(m, len(sequence)):
        action = sequence[t]
        decompose_window(parameters, sequence, t - m, spectrum)
        apply_memory(axes, powers, action, x)
        total += compute_dot(x, user) if is_joint else _compute_index(ellipsoid, x, user)
        apply_memory(axes, powers, user, gradient[t])  # later rounds add to this
        for j in range(r):
            a_along[j] = compute_dot(axes[j], action)
            u_along[j] = compute_dot(axes[j], user)
        for j in range(r):
            # x is how the reward changes as an action of the window moves, per unit along axis j.
            outside = (
                _divide_difference(values, powers, r, j, parameters.exponent) if r < dim else 0.0
            )
            for k in range(dim):
                x[k] = outside * (user[k] * a_along[j] + action[k] * u_along[j])
            for i in range(r):
                weight = _divide_difference(values, powers, i, j, parameters.exponent) - outside
                weight *= u_along[i] * a_along[j] + a_along[i] * u_along[j]
                for k in range(dim):
                    x[k] += weight * axes[i, k]
            for s in range(t - m, t):
                along = 0.0
                for k in range(dim):
                    along += axes[j, k] * sequence[s, k]
                for k in range(dim):
                    gradient[s, k] += along * x[k]
    return total


@jit_strict_internal
def _take_step(
    sequence: FloatArray, direction: FloatArray, step: float, fixed_count: int, out: FloatArray
) -> None:
    """Step along `direction`, and project onto the ball, from row `fixed_count` on."""
    for t in range(fixed_count, len(sequence)):
        squared_length = 0.0
        for k in range(sequence.shape[1]):
            out[t, k] = sequence[t, k] + step * direction[t, k]
            squared_length += out[t, k] * out[t, k]
        for k in range(sequence.shape[1]):
            out[t, k] /= np.sqrt(max(squared_length, 1.0))


@jit_strict
def ascend_sequence(
    parameters: MemoryParameters,
    sequence: FloatArray,
    fixed_count: int,
    ellipsoid: ConfidenceEllipsoid,
    is_joint: bool,
    max_steps: int,
) -> float:
    """Maximise the index in place, apart from the first `fixed_count` rows, and return it.

    It takes Barzilai-Borwein steps, with backtracking.
    """
    gradient = sequence.copy()
    trial = sequence.copy()
    trial_gradient = sequence.copy()
    value = evaluate_sequence(parameters, sequence, ellipsoid, is_joint, gradient)
    max_gradient_norm = 0.0
    for row in gradient[fixed_count:]:
        max_gradient_norm = max(max_gradient_norm, np.sqrt(compute_dot(row, row)))
    step = 0.5 / max_gradient_norm
    for _ in range(max_steps if max_gradient_norm else 0):
        gain = 0.0
        for _ in range(12):
            _take_step(sequence, gradient, step, fixed_count, trial)
            gain = evaluate_sequence(parameters, trial, ellipsoid, is_joint, trial_gradient) - value
            if gain >= -ROUNDING_ERROR * abs(value):
                break
            step /= 3
        if not gain > 0:
            break
        squared_move = 0.0
        curvature = 0.0
        for t in range(fixed_count, len(sequence)):
            for k in range(sequence.shape[1]):
                move = trial[t, k] - sequence[t, k]
                squared_move += move * move
                curvature -= move * (trial_gradient[t, k] - gradient[t, k])
                sequence[t, k] = trial[t, k]
                gradient[t, k] = trial_gradient[t, k]
        value += gain
        step = min(squared_move / curvature if curvature > 0 else 4 * step, 100 / max_gradient_norm)
        if gain <= 1e-10 * abs(value):
            break
    return value


@jit_strict
def grow_sequence(
    parameters: MemoryParameters,
    sequence: FloatArray,
    fixed_count: int,
    ellipsoid: ConfidenceEllipsoid,
    tail_length: int,
) -> None:
    """Turn a random sequence into a good start, by adding one round at a time to a short plan.

    Each new action begins as a perturbed copy of the last one to have left the window, and then the
    last `tail_length` actions are optimised together.
    """
    m = parameters.window
    ascend_sequence(parameters, sequence[: m + tail_length], fixed_count, ellipsoid, False, 40)
    for t in range(m + tail_length, len(sequence)):
        _take_step(sequence[t - m - 1 : t - m], sequence[t : t + 1], 0.3, 0, sequence[t : t + 1])
        ascend_sequence(
            parameters,
            sequence[t + 1 - tail_length - m : t + 1],
            m,
            ellipsoid,
            False,
            3 * tail_length // 2,
        )
