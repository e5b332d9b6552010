"""Runs untrusted hypotheses."""
