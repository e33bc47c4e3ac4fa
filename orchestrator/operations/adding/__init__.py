"""`add`: a way to write a plan, which then runs as any other."""
