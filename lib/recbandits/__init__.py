"""Linear bandits for recommender systems.

Each name is imported on first use, so `import recbandits` is quick. They are listed in
`__init__.pyi`, which editors and type checkers read too.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
