"""What episodes add to a base, and the view that each direction has of it."""
