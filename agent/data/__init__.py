"""From files to units: reading, typing, splitting, and evaluating item sets."""
