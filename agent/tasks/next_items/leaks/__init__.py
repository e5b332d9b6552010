"""Columns that were computed after the holdout, and so give it away. Only opened users are looked at."""
