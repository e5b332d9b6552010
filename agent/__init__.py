"""The discovery loop: a model proposes, the data certifies."""
