"""Which column of a table is the user, which the item, and which the rating."""

import re
from collections.abc import Sequence
from typing import Any

import pandas as pd

from recbandits.data._reading.delimited import TOP_ROWS
from recbandits.data._reading.header import is_counting
from recbandits.data._reading.names import (
    ID_NAME,
    ITEM_NOUNS,
    NAMES,
    ROW_LABEL_NAMES,
    find_role_columns,
    match_columns,
    normalise_name,
)
from recbandits.data._reading.options import ROLES, ReadOptions
from recbandits.data._reading.problems import Problems
from recbandits.data._reading.values import clean_text, describe_rating_map, is_blank, is_number

AMAZON = r"[0-9A-Z]{10}", r"A[0-9A-Z]{8,}"  # its files have no header, and the item first
MIN_TIME = 1e8  # seconds since 1970, and more than any rating or count
SAMPLE_SIZE = 100_000  # rows from which a column's kind is judged
MAX_LEVELS = 20  # a column named like "sessionid" holds ids if it has more distinct values


def find_roles(
    names: list[Any] | None, data_rows: pd.DataFrame, options: ReadOptions, problems: Problems
) -> dict[str, int]:
    """Return the index of each role's column, and record each role that is unclear as a problem."""
    indices: dict[str, int] = {}
    for role, choice in options.columns.items():
        if choice is not None and choice is not False:
            with problems.collect():
                indices[role] = find_column(names, data_rows.shape[1], role, choice)
        elif choice is False and role in ("user", "item"):
            problems.add(f"{role}=False is only for a matrix: a list of ratings needs that column")
    if len(set(indices.values())) < len(indices):
        problems.add(f"one column cannot have two roles, as in {indices}")
    open_roles = [role for role in NAMES if options.columns.get(role) is None]
    if names is None:
        problems.raise_if_any()
        return _assign_by_position(data_rows, indices, open_roles)
    sample = data_rows[:SAMPLE_SIZE]
    free_names = [None if index in indices.values() else name for index, name in enumerate(names)]
    is_rating_unnamed = False
    for role in open_roles:
        if role in ("user", "item"):
            matches = _find_id_columns(free_names, role)
        elif role == "rating":
            matches = _find_rating_columns(free_names, sample, indices)
            is_rating_unnamed = not matches
        else:
            matches = find_role_columns(free_names, role)[:1]
        if len(matches) == 1:
            indices[role] = matches[0]
        elif matches:
            rivals = [names[index] for index in matches]
            problems.add(f"the {role} could be any of {rivals}: choose one with {role}=")
        elif role in ("user", "item"):
            problems.add(
                f"none of the columns {names[:20]} is the {role}: name it with {role}="
                + (" (or pass wide=True for a matrix)" if role == "item" and len(names) > 5 else "")
            )
        free_names = [None if index in matches else name for index, name in enumerate(free_names)]
    if is_rating_unnamed:
        with problems.collect():
            indices |= _find_unnamed_rating(free_names, sample, indices, options)
    return indices


def find_column(names: list[Any] | None, width: int, option: str, choice: Any) -> int:
    """Return the index of the column that `choice`, a name or an index, stands for."""
    if isinstance(choice, int) and choice is not True and 0 <= choice < width:
        return choice
    matches = find_role_columns(names or [], option, choice) if isinstance(choice, str) else []
    if len(matches) != 1:
        layout = f"the columns are {names[:20]}" if names else "there is no header"
        raise ValueError(
            f"{option}={choice!r} is not one column: {layout}; indices run from 0 to {width - 1}"
        )
    return matches[0]


def is_row_numbers(cells: pd.Series) -> bool:
    """Return whether a column just counts from 0, as the one that pandas adds to a file does."""
    top = clean_text(cells[:TOP_ROWS].astype("str")).dropna().tolist()
    return len(top) > 2 and is_counting(top)


def _find_id_columns(names: Sequence[Any], role: str) -> list[int]:
    """`movieId` beats `movie`, and `item` beats both, but `track` and `artist_id` are rivals."""
    nouns = {
        index: re.sub("^parent|(id|idx|no|key|code|name)$", "", normalise_name(names[index]))
        for index in match_columns(names, NAMES[role][:3])
    }
    if (
        role == "item"
        and match_columns(list(nouns.values()), [ITEM_NOUNS])
        and not match_columns(names, NAMES[role][:1])
    ):
        # A bare `artist` is no better a claim than `track_name`.
        for index in match_columns(names, [f"({ITEM_NOUNS})(name|title)"]):
            nouns[index] = re.sub("(name|title)$", "", normalise_name(names[index]))
    if role in nouns.values():
        names = [name if nouns.get(index) == role else None for index, name in enumerate(names)]
    elif len(set(nouns.values())) > 1:
        return list(nouns)
    return find_role_columns(names, role)


def _find_rating_columns(
    names: Sequence[Any], sample: pd.DataFrame, indices: dict[str, int]
) -> list[int]:
    """Return those named like one, unless they describe the user or item, as an average does."""
    matches = match_columns(names, NAMES["rating"])
    is_qualified = not match_columns(names, NAMES["rating"][::2])  # such as imdb_rating
    for role in ("user", "item") if is_qualified else ("item",):
        if role in indices and (is_qualified or len(matches) > 1):
            matches = [
                index for index in matches if not _is_attribute(sample, index, indices[role])
            ]
    return [i for i in matches if match_columns([names[i]], NAMES["rating"][:1])] or matches


def _is_attribute(sample: pd.DataFrame, index: int, id_index: int) -> bool:
    """Return whether a column varies, but clearly has one value for each id."""
    cells = sample.iloc[:, index].astype("str")
    ids = sample.iloc[:, id_index].astype("str")
    is_informative = ids.duplicated().sum() >= 30 and cells.nunique() > 1
    return is_informative and cells.groupby(ids.array).nunique().max() == 1


def _find_unnamed_rating(
    names: Sequence[Any], sample: pd.DataFrame, indices: dict[str, int], options: ReadOptions
) -> dict[str, int]:
    """Rows are clicks only if no other column could hold a verdict. `rating_map` may find one."""
    id_indices = [indices[role] for role in ("user", "item") if role in indices]
    candidates = {}
    for index, name in enumerate(names):
        cells = sample.iloc[:, index]
        if name is None or match_columns([name], ROW_LABEL_NAMES):
            continue
        values = cells.astype("str").drop_duplicates()
        values = values[~is_blank(values)].str.strip()
        is_id = ID_NAME.search(str(name)) or (
            normalise_name(name).endswith(("id", "index")) and len(values) > MAX_LEVELS
        )
        is_attribute = any(_is_attribute(sample, index, id_index) for id_index in id_indices)
        if (len(values) > 1 or is_number(values).any()) and not is_id and not is_attribute:
            candidates[index] = values
    words = {str(word).strip().lower() for word in options.rating_map or ()}
    mapped = [index for index, values in candidates.items() if values.str.lower().isin(words).any()]
    if len(mapped) == 1:
        return {"rating": mapped[0]}
    if not candidates and not words:
        return {}
    if not candidates:
        raise ValueError("no column holds the words of rating_map: name it with rating=")
    likeliest = min(candidates, key=lambda index: len(candidates[index]))
    mapping = describe_rating_map(candidates[likeliest]) if len(id_indices) == 2 else ""
    others = [names[index] for index in candidates if index != likeliest][:10]
    is_word = isinstance(names[likeliest], str) and not names[likeliest].isdecimal()
    raise ValueError(
        "no column is clearly the rating: "
        f"pass rating={names[likeliest] if is_word else likeliest!r} if that is one"
        + (f" (or any of {others})" if others else "")
        + (f", with a number for each word, as in {mapping}" if mapping else "")
        + ", or rating=False if each row is a click"
    )


def _assign_by_position(
    data_rows: pd.DataFrame, indices: dict[str, int], open_roles: list[str]
) -> dict[str, int]:
    """User, item, rating and time, in that order, unless the cells say otherwise."""
    top = data_rows[:10_000]
    columns = [clean_text(top.iloc[:, index]).dropna() for index in range(top.shape[1])]
    free = [i for i, cells in enumerate(columns) if len(cells) and i not in indices.values()]
    order = [role for role in ROLES if role in open_roles]
    advice = "give indices from 0, such as user=0, item=1, rating=2, time=3"
    is_guess = order[:2] == ["user", "item"]
    if is_guess and not 2 <= len(free) <= 4:
        raise ValueError(
            f"there is no header, and {len(free)} column(s): {advice}; "
            "or pass wide=True for a matrix with a row for each user"
        )
    if is_guess and len(free) > 2 and len(top) > 10 and is_row_numbers(top.iloc[:, 0]):
        raise ValueError(
            "there is no header, and the first column may just number the rows: "
            "pass user=1, item=2, rating=3 if it does, or else user=0"
        )
    if is_guess:
        first, second = (columns[index].astype("str") for index in free[:2])
        if first.str.fullmatch(AMAZON[0]).all() and second.str.fullmatch(AMAZON[1]).all():
            order[:2] = "item", "user"
    elif len(free) > len(order):
        order = [role for role in order if role != "time"]
    assigned = indices | dict(zip(order, free, strict=False))
    if "rating" in order and "rating" in assigned:
        ratings = pd.to_numeric(columns[assigned["rating"]], errors="coerce")
        if ratings.min() >= MIN_TIME:
            raise ValueError(
                f"there is no header, and column {assigned['rating']} looks like times: {advice}, "
                "with rating=False if each row is a click"
            )
    for role in "user", "item":
        if role not in assigned:
            raise ValueError(f"no column is left for the {role}: {advice}")
    for role in "rating", "time":
        if role in order and assigned.get(role) == max(free, default=None) is not None:
            cells = columns[assigned[role]]
            if len(cells) < (0.9 if role == "time" else 0.5) * len(columns[assigned["user"]]):
                raise ValueError(
                    f"there is no header, and only some rows, such as row {cells.index[0]}, have a "
                    f"column {assigned[role]}: put quotes around any value that holds the "
                    f"separator, or pass {role}={assigned[role]} if that is the {role}"
                )
    if is_guess and len(data_rows) >= 100:
        user_count, item_count = (data_rows.iloc[:, assigned[role]].nunique() for role in ROLES[:2])
        if item_count > max(0.9 * len(data_rows), 10 * user_count):
            raise ValueError(
                "there is no header, and hardly any item would be rated twice, so the item may "
                "come first: pass user=1, item=0 if it does, or else user=0, item=1"
            )
    return assigned
