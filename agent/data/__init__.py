"""From files to typed tables. Nothing here knows of hypotheses."""
