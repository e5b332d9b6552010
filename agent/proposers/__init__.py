"""Where hypotheses come from."""
