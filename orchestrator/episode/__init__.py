"""One entry of a plan, from its text to a stored version, on any `Runner`."""
