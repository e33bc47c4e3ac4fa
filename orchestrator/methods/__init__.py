"""Methods: what an episode trains, under which rule, and what it keeps of the result."""
