"""Layers on the typed edges of a graph, for LFH's fusion network."""
