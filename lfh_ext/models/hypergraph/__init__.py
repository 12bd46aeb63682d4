"""Ready hypergraph networks. They need torch and NumPy alone."""
