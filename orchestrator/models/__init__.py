"""Weights: the network, the grafts that episodes add, and the views that directions use."""
