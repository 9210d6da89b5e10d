"""Remaining budgets, cached in a slot for each recently served user."""

from typing import Any, NamedTuple

import numpy as np

from recbandits._kernels.jit import fix_signature, jit_cached, jit_inline, jit_internal
from recbandits._kernels.log import Log, get_next_entry
from recbandits._kernels.random import derive_seed
from recbandits._typing import CountArray, IntArray

SLOT_DTYPE = np.dtype(
    [
        ("user", "i8"),
        ("rounds", "i8"),  # observations that the slot reflects
        ("entry", "i8"),  # the last of those, in the log
        ("spent_item", "i8"),  # its item, or -1 if that had no budget to spend
        ("batch", "i8"),  # the last batch that used the slot
        ("withheld_count", "i8"),
    ],
    align=True,
)
COUNTERS_DTYPE = np.dtype(
    [("used_count", "i8"), ("eviction_cursor", "i8"), ("batch", "i8")], align=True
)


class BudgetArrays(NamedTuple):
    """Showings allowed: `max_counts` for every user, or CSR rows by user if `starts` is filled."""

    max_counts: CountArray  # (K,)
    starts: IntArray  # (users + 1,), or empty
    items: CountArray
    counts: CountArray


class SlotTable(NamedTuple):
    """Which user each slot holds, and what they may still be shown."""

    records: Any  # (slots,) of SLOT_DTYPE
    remaining_budgets: CountArray  # (slots, K), padded with zeros to whole tiles
    slot_of_user: IntArray  # (users,), or -1
    counters: Any  # (1,) of COUNTERS_DTYPE
    horizon: int
    key: int


@jit_cached
def fill_budget(budget: BudgetArrays, user: int, out: CountArray) -> None:
    """Write one user's budget for every item into `out`."""
    for i in range(len(out)):
        out[i] = 0
    if len(budget.starts) == 0:
        for i in range(len(budget.max_counts)):
            out[i] = budget.max_counts[i]
    else:
        for j in range(budget.starts[user], budget.starts[user + 1]):
            out[budget.items[j]] = budget.counts[j]


@jit_internal
def derive_tie_seed(key: int, record: Any, stage: int) -> Any:
    """Return the seed for ties at one stage of a slot's round. Withholding items changes it."""
    return derive_seed(key ^ stage, record.user, record.rounds + (record.withheld_count << 32))


@jit_inline
def _claim_slot(table: SlotTable, rounds: IntArray, attempt_count: int) -> int:
    """Return a finished user's slot, which is in the CPU cache, else an unused one, else any."""
    counters = table.counters[0]
    used_count = counters.used_count
    attempt_count = min(attempt_count, used_count)
    for attempt in range(attempt_count + (used_count if used_count == len(table.records) else 0)):
        counters.eviction_cursor = (counters.eviction_cursor + 1) % used_count
        record = table.records[counters.eviction_cursor]
        is_evictable = rounds[record.user] == table.horizon or attempt >= attempt_count
        if record.batch != counters.batch and is_evictable:
            table.slot_of_user[record.user] = -1
            return counters.eviction_cursor
    counters.used_count += 1
    return used_count


@fix_signature
@jit_cached
def load_budgets(
    table: SlotTable, budget: BudgetArrays, log: Log, users: IntArray, slots: IntArray
) -> None:
    """Fill `slots` with a slot for each user, and charge it for their new observations."""
    table.counters[0].batch += 1
    batch = table.counters[0].batch
    for b in range(len(users)):  # first, so that no new user evicts a member of this batch
        slots[b] = table.slot_of_user[users[b]]
        if slots[b] >= 0:
            table.records[slots[b]].batch = batch
    for b in range(len(users)):
        is_new = slots[b] < 0
        if is_new:
            slots[b] = _claim_slot(table, log.rounds, len(users))
        record = table.records[slots[b]]
        remaining_budget = table.remaining_budgets[slots[b]]
        if is_new:
            table.slot_of_user[users[b]] = slots[b]
            record.user = users[b]
            record.batch = batch
            record.rounds = 0
            fill_budget(budget, users[b], remaining_budget)
        while record.rounds < log.rounds[users[b]]:
            record.entry = get_next_entry(log, record)
            record.rounds += 1
            item = log.items[record.entry]
            record.spent_item = item if remaining_budget[item] > 0 else -1
            remaining_budget[item] -= remaining_budget[item] > 0
