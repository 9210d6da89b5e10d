"""Item and user vectors from ratings, by three models with different jobs.

- `factorise` gives vectors for a simulated world, with held-out users.
- `truth` gives the thesis's low-rank world of clicks.
- `factor_model` gives the items, the prior and the noise that a `Recommender` serves with.
"""
