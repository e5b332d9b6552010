"""The discovery loop, and all that touches outcomes. Start at `loop.py`."""
