"""N×N e-value certification."""
