"""Plans: the YAML file in which a user describes a model and its episodes."""
