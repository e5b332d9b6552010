"""A run's folder: its events, the journal that chains them, and the state that they give."""
