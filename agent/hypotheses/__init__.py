"""A rule as data (parse, check, simplify, word), and running it on units."""
