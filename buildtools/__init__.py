"""Builds the native extension with ninja. Used by setup.py and by the tests; never installed."""
