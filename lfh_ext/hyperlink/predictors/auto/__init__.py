"""The predictor `auto`."""
