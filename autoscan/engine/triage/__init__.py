"""From a failure to a finding: excuse, confirm, identify, reduce, blame."""
