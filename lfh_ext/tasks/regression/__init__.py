"""Predicts a number for each node."""
