"""The one scan loop: draw, filter, run, judge, shrink. It emits events and prints nothing."""
