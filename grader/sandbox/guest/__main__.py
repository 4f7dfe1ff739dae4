"""`serve FD FOLDER` runs the fork server. `cold` runs one kernel, on a system that cannot fork."""

import sys

from grader.sandbox.guest import server

if sys.argv[1] == "serve":
    server.serve(int(sys.argv[2]), sys.argv[3])
else:
    server.run_cold()
