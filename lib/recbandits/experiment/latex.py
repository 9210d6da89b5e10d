"""Tables of means and standard errors, in LaTeX that needs no package."""

from functools import partial

import numpy as np
import pandas as pd

from recbandits._validation import (
    validate_choice,
    validate_finite_array,
    validate_integer,
    validate_type,
)

_ESCAPES = str.maketrans(
    {character: rf"\{character}" for character in "#$%&_{}"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}"}
    | {"[": "{[}", "]": "{]}", "*": "{*}", "\n": " ", "\r": " "}  # a row must not start with [ or *
)


def format_latex(
    table: pd.DataFrame,
    value: str = "regret",
    rows: str = "policy",
    columns: str | None = "world",
    cluster: str = "seed",
    *,
    digits: int = 2,
    caption: str = "",
) -> str:
    r"""Format a table of trials as a LaTeX table of means with standard errors.

    The defaults suit `benchmark(..., by_seed=True)`. For one simulation, see `Result.to_latex`.

    Parameters
    ----------
    table : DataFrame
        A row for each trial.
    value : str
        The column to average.
    rows, columns : str
        The columns whose values label the output. `columns=None` gives a single one.
    cluster : str
        The column that identifies what is independent. Trials that share it are averaged first.
    digits : int
        Decimal places.
    caption : str
        LaTeX to put before the sentence that describes the errors. Labels are escaped; this is not.

    Returns
    -------
    str
        A `table` environment.

    Examples
    --------
    >>> trials = pd.DataFrame({"policy": "A_1", "seed": [0, 1], "regret": [1.0, 2.0]})
    >>> print(rb.format_latex(trials, columns=None))
    \begin{table}
    \centering
    \caption{Mean regret $\pm$ one standard error, clustered by seed (2 clusters).}
    \begin{tabular}{lr}
    \hline
    policy & regret \\
    \hline
    A\_1 & $1.50 \pm 0.50$ \\
    \hline
    \end{tabular}
    \end{table}
    """
    keys = [rows] if columns is None else [rows, columns]
    names = [value, cluster, *keys]
    for name in names:
        validate_choice("a column", name, validate_type("table", table, pd.DataFrame).columns)
    if len(set(names)) < len(names):
        raise ValueError(f"value, cluster, rows and columns must be different columns, not {names}")
    if table.empty or table[names].isna().any(axis=None):
        raise ValueError(f"table needs one or more rows, with no missing value in {names}")
    validate_finite_array(value, table[value], ndim=1)
    cluster_means = table.groupby([*keys, cluster], sort=False, observed=True)[value].mean()
    groups = cluster_means.groupby(keys, sort=False, observed=True)
    cells = groups.mean().combine(groups.sem(), partial(format_estimate, digits=digits))
    if columns is None:
        cells = cells.to_frame()
    else:
        cells = cells.unstack().reindex(index=table[rows].unique(), columns=table[columns].unique())
    sizes = groups.size()
    count = " to ".join(map(str, sorted({sizes.min(), sizes.max()})))
    note = (
        rf"Mean {escape_text(value)} $\pm$ one standard error, "
        f"clustered by {escape_text(cluster)} ({count} cluster{'s' * (count != '1')})."
    )
    return format_table(cells.rename_axis(rows), f"{caption} {note}")


def format_estimate(mean: float, error: float = np.nan, *, digits: int) -> str:
    """Return a mean, with its error unless that is NaN."""
    specification = f"z.{validate_integer('digits', digits, minimum=0)}f"
    return f"${mean:{specification}}" + (
        "$" if np.isnan(error) else rf" \pm {error:{specification}}$"
    )


def format_table(cells: pd.DataFrame, caption: str) -> str:
    """Return a `table` environment, given cells and a caption that are already LaTeX."""
    header = [escape_text(label) for label in (cells.index.name, *cells.columns)]
    body = [[escape_text(label), *row.fillna("")] for label, row in cells.iterrows()]
    header_line, *body_lines = (" & ".join(row) + r" \\" for row in [header, *body])
    lines = [
        r"\begin{table}",
        r"\centering",
        rf"\caption{{{caption.strip()}}}",
        rf"\begin{{tabular}}{{l{'r' * cells.shape[1]}}}",
        r"\hline",
        header_line,
        r"\hline",
        *body_lines,
        r"\hline",
        r"\end{tabular}",
        r"\end{table}",
    ]
    return "\n".join(lines)


def escape_text(label: object) -> str:
    """Return a label as LaTeX that prints it literally."""
    return str(label).translate(_ESCAPES)
