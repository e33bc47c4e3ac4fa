"""The built-in data and plan of `lingraft demo`."""
