"""LinUCB as it is usually written, as the baseline of the benchmarks."""

import numpy as np

EXPLORATION = 0.5


def run_textbook_linucb(items, users, noise):
    """Sherman-Morrison for each user, and every width from one matrix product a round."""
    shown = np.empty(noise.shape, int)
    for user, vector in enumerate(users):
        inverse = np.eye(len(vector))
        moment = np.zeros(len(vector))
        is_shown = np.zeros(len(items), bool)
        for round_ in range(len(noise)):
            widths = np.sqrt(np.einsum("ij,ij->i", items @ inverse, items))
            index = items @ (inverse @ moment) + EXPLORATION * widths
            index[is_shown] = -np.inf
            shown[round_, user] = item = index.argmax()
            is_shown[item] = True
            item_vector = items[item]
            inverse_times_item = inverse @ item_vector
            inverse -= np.outer(
                inverse_times_item, inverse_times_item / (1 + item_vector @ inverse_times_item)
            )
            moment += (item_vector @ vector + noise[round_, user]) * item_vector
    return shown
