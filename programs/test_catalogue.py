"""The catalogue under pytest: `pytest --pyargs autoscan.programs -k conv`."""

from autoscan.tester.op_tester import NamedTesters

from . import testers as _testers

CATALOGUE = NamedTesters(_testers)
