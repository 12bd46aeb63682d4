"""The modules of benchmarks/real_tables.py."""
