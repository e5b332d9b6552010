"""A user is a unit, and the outcome is the items that they choose next."""
