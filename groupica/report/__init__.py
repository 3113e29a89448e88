"""report.html: one file that works offline. The browser draws the maps, so writing it is quick."""

from groupica.report.page import write_report

__all__ = ["write_report"]
