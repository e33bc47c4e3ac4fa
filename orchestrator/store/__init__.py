"""The store: versions, the production pointer and finished stages. MLflow mirrors it."""
