"""LFH in scikit-learn's manner, on DataFrames, paths and graphs."""
