"""How a check ends."""

import enum


class Status(str, enum.Enum):
    PASSED = "passed"
    FAILED = "failed"
    #: It failed, and a known fault explains that.
    KNOWN = "known"
    #: It failed, and a baseline has the fault, or the build that is compared with.
    ACCEPTED = "accepted"
    #: A teller kept it from running.
    SKIPPED = "skipped"
    #: The back end cleanly says no.
    UNSUPPORTED = "unsupported"
    #: This machine cannot tell.
    UNDECIDED = "undecided"
    #: The variant makes no sense for the program.
    NOT_APPLICABLE = "not_applicable"
    #: Rounding explains the difference.
    SET_ASIDE = "set_aside"

    def __str__(self) -> str:
        return self.value


#: Neither a pass nor a finding, by the target's own word.
DECLINED = (Status.UNSUPPORTED, Status.UNDECIDED, Status.NOT_APPLICABLE)
