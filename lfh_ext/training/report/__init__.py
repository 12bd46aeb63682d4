"""report.html: one page that needs no network and runs no script."""

from .page import write_report

__all__ = ["write_report"]
