"""From tables to graphs. Only this package and the readers of text need Arrow."""
