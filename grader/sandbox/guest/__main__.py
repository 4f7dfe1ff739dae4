"""`serve FD FOLDER` runs the fork server. `cold` runs one kernel, on a system that cannot fork."""

import gc
import sys

# Imports leave next to no garbage. `server.warm` turns it on again.
gc.disable()

from grader.sandbox.guest import server  # noqa: E402

if sys.argv[1] == "serve":
    server.serve(int(sys.argv[2]), sys.argv[3])
else:
    server.run_cold()
