"""What a learner believes about its users: a model of a new one, and each one's posterior."""

from recbandits._core.history import History
from recbandits.beliefs._beliefs import Beliefs, FixedScores, Model
from recbandits.beliefs._posteriors import Posteriors

__all__ = ["Beliefs", "FixedScores", "History", "Model", "Posteriors"]
