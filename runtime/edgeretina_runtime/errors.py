"""The errors that EdgeRetina raises. Each message names the cause and the fix."""


class EdgeRetinaError(Exception):
    """Base of every error below."""


class UsageError(EdgeRetinaError, ValueError):
    """An argument or option has a value that cannot work."""


class PhotoError(EdgeRetinaError):
    """One photo could not be screened. A batch records it and goes on."""

    def about(self, source: str) -> "PhotoError":
        """The same error, with the photo's name before a message that was written without it."""
        return type(self)(f"{source} {self}")


class NotFiniteError(PhotoError):
    """A network gave NaN or infinity. The cause may be the device, and not the photo."""


class BundleError(EdgeRetinaError):
    """A bundle is missing, damaged or too new."""


class BackendError(EdgeRetinaError):
    """The backend that was asked for cannot run here."""


class ManifestError(EdgeRetinaError):
    """A table of photos and labels cannot be read or used."""


class RunError(EdgeRetinaError):
    """A recipe or a training run cannot be used."""


class ExportError(EdgeRetinaError):
    """An export failed a check, so no bundle was written."""
