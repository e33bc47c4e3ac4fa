"""A plan against the store: what is missing, in which order it is made, and its release."""
