"""Hypergraph layers for any network. They need torch and NumPy alone."""
