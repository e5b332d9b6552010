"""A finished run's findings, put to work on a log."""
