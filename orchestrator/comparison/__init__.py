"""Several methods from one parent, with the same budget and the same tuning effort."""
