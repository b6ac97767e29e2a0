"""The back ends under test, one module each."""

from autoscan.oracle.nodes import Partition
from autoscan.targets.base import Answer, Declined, Job, Missing, Outcome, Reach, Repro, Target
from autoscan.targets.machine import Machine

__all__ = ["Answer", "Declined", "Job", "Machine", "Missing", "Outcome", "Partition", "Reach", "Repro", "Target"]
