"""The HTML report, made from a run's log alone."""
