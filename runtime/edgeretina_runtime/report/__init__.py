"""`report.html`: a clinic's worklist, with a sheet for each patient, that works offline."""

from .page import write_report
from .sheet import Sheet, WorklistLine

__all__ = ["Sheet", "WorklistLine", "write_report"]
