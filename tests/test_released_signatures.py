"""Every call that the first release's documentation allows still binds in the same way."""

import inspect
import pkgutil
import re
from pathlib import Path

import pytest

SIGNATURES = (Path(__file__).parent / "data/released_signatures.txt").read_text().splitlines()
CHANGED_DEFAULTS = {
    "'PopulationUCB'": "'Hurdle'",
    "'replay'": "'catalogue'",
    ", vectors": ", vectors=None",
}


@pytest.mark.parametrize("line", SIGNATURES, ids=lambda line: line.partition("(")[0])
def test_names_positions_and_defaults_are_kept(line):
    name, _, released = line.partition("(")
    if "book" in name:
        pytest.importorskip("papermill")
    member = pkgutil.resolve_name(name)
    if not released:
        assert inspect.getdoc(member)
        return
    released = re.sub(r"[*/], |, /$", "", released[:-1])
    parameters = inspect.signature(member).parameters.values()
    is_keyword_only = re.findall(r"(\w+)(?:=|,|\)$)", line.partition("*, ")[2])
    kept = [
        parameter.replace(annotation=parameter.empty)
        for parameter in parameters
        if re.search(rf"(^|[ *]){parameter.name}(=|,|$)", released)
    ]
    # The changelog has the upgrade step for each of these, and for the benchmark's ninth world.
    if name.endswith(("Recommender.fit", "Comparison.table", "Recommender.add_items")):
        for old, new in CHANGED_DEFAULTS.items():
            released = released.replace(old, new)
    assert ", ".join(map(str, kept)).replace(", 'memory'", "") == released
    for index, parameter in enumerate(parameters):
        if parameter.name not in [old.name for old in kept]:
            assert parameter.default is not parameter.empty
            assert parameter.kind is parameter.KEYWORD_ONLY or index >= len(kept)
        elif parameter.kind is parameter.KEYWORD_ONLY:
            assert parameter.name in is_keyword_only
