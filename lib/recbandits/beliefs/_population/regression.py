"""The regression that gives m and W once every user's u is known, by conjugate gradients."""

import numpy as np

from recbandits._typing import FloatArray

LIKELIHOOD_SOLVER_STEPS = 12


class Regression:
    """Entry (i, j) of (m, W) has the prior variance relevance[i] * variances[j].

    `gram` is the mean outer product of the features shown. `squares` and `moments` are each item's,
    from `draw_users`. The preconditioner treats all items' users as alike.
    """

    def __init__(self, features: FloatArray, gram: FloatArray, relevance: FloatArray) -> None:
        self._features = features
        self._relevance = relevance
        roots = np.sqrt(relevance)
        eigenvalues, axes = np.linalg.eigh(roots[:, None] * gram * roots)
        self._eigenvalues = eigenvalues.clip(0)
        self._axes = roots[:, None] * axes

    def solve(
        self,
        squares: FloatArray,
        variances: FloatArray,
        target: FloatArray,
        guess: FloatArray,
        steps: int,
    ) -> FloatArray:
        """Take a few preconditioned steps from `guess` towards  precision @ columns = target."""
        features = self._features
        axes = self._axes
        scales = self._compute_scales(squares, variances)
        priors = np.outer(self._relevance, variances)

        def multiply_precision(columns: FloatArray) -> FloatArray:
            item_terms = ((features @ columns)[:, None] @ squares)[:, 0]
            return features.T @ item_terms + columns / priors

        residual = target - multiply_precision(guess)
        direction = np.zeros(guess.shape)
        previous_norm = np.inf
        for _ in range(min(steps, guess.size)):
            preconditioned = axes @ (axes.T @ residual / scales)
            squared_norm = float(np.vdot(residual, preconditioned))
            if squared_norm < 1e-12:  # in posterior standard deviations, squared
                break
            direction = preconditioned + squared_norm / previous_norm * direction
            previous_norm = squared_norm
            image = multiply_precision(direction)
            step = squared_norm / np.vdot(direction, image)
            guess = guess + step * direction
            residual = residual - step * image
        return guess

    def approximate_likelihoods(
        self, squares: FloatArray, moments: FloatArray, variances: FloatArray
    ) -> tuple[FloatArray, FloatArray]:
        """Return the precision and the gradient at 0 of each entry's approximate log likelihood."""
        target = self._features.T @ moments
        means = self.solve(
            squares, variances, target, np.zeros(target.shape), LIKELIHOOD_SOLVER_STEPS
        )
        precisions = 1 / (np.square(self._axes) @ (1 / self._compute_scales(squares, variances)))
        return (precisions - 1 / np.outer(self._relevance, variances)).clip(0), precisions * means

    def _compute_scales(self, squares: FloatArray, variances: FloatArray) -> FloatArray:
        return np.outer(self._eigenvalues, squares.sum(axis=0).diagonal()) + 1 / variances
