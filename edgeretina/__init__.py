"""Offline screening of eye photographs."""

from edgeretina_runtime.errors import BackendError, BundleError, EdgeRetinaError, PhotoError, UsageError
from edgeretina_runtime.measurements.own_masks import measure
from edgeretina_runtime.results.result import PatientResult, Result
from edgeretina_runtime.screening.screener import Screener
from edgeretina_runtime.screening.viewfinder import Guidance, Viewfinder

__all__ = [
    "BackendError",
    "BundleError",
    "EdgeRetinaError",
    "Guidance",
    "PatientResult",
    "PhotoError",
    "Result",
    "Screener",
    "UsageError",
    "Viewfinder",
    "measure",
]
