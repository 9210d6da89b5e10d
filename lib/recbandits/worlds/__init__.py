"""What the learner cannot see: the users, their rewards, their arrivals and the optimum."""

from recbandits.worlds import arrivals
from recbandits.worlds.replay import Replay
from recbandits.worlds.world import World

__all__ = ["Replay", "World", "arrivals"]
