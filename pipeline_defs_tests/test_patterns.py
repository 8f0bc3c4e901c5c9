"""Before Python 3.11.5, as on Debian 12, `(?:ab)*+` keeps the part of `ab` that a failed try read.

`(?>ab)*+` means the same, and is right in every version.
"""

import importlib
import pkgutil
import re
from re import _parser

import pipeline_defs

SAFE = {_parser.ATOMIC_GROUP, _parser.LITERAL, _parser.NOT_LITERAL, _parser.IN, _parser.ANY}


def has_unsafe_repeat(node):
    if not isinstance(node, list | tuple | _parser.SubPattern):
        return False
    if len(node) and node[0] is _parser.POSSESSIVE_REPEAT:
        _, _, (first, *rest) = node[1]
        if rest or first[0] not in SAFE:
            return True
    return any(map(has_unsafe_repeat, node))


def test_a_possessive_repeat_of_a_group_is_atomic():
    assert has_unsafe_repeat(_parser.parse("x(y|(?:ab)*+)"))
    names = (
        module.name for module in pkgutil.walk_packages(pipeline_defs.__path__, "pipeline_defs.")
    )
    modules = [importlib.import_module(name) for name in names if "migrations" not in name]
    patterns = {v for m in modules for v in vars(m).values() if isinstance(v, re.Pattern)}

    assert len(patterns) > 100
    assert [p for p in patterns if has_unsafe_repeat(_parser.parse(p.pattern, p.flags))] == []
