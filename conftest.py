"""Read by pytest before anything in tests/ is."""

import sys

from edgeretina_runtime.python_version import too_old_for

if problem := too_old_for("The test suite"):
    sys.exit(problem)
