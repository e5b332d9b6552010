"""What a unit, an outcome, a score and a reference are. `base.Task` is the seam."""
