"""What certificates add to a baseline, what is still unexplained, and what to recommend."""
