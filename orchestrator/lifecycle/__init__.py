"""Moving a model to another store, and deleting versions and text."""
