"""Networks: one file for each family of models, and what they have in common."""
