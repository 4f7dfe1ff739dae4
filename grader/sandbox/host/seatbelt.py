"""Confine a kernel on macOS: start it under `sandbox-exec`, with a profile that denies all it does not list."""

from pathlib import Path
from typing import Any

from grader.sandbox.host.python import PACKAGE

PROGRAM = "/usr/bin/sandbox-exec"
SYSTEM_PATHS = """
    /bin /usr/bin /usr/lib /usr/libexec /usr/share /System/Library /System/Volumes/Preboot/Cryptexes /Library/Fonts
    /opt/homebrew/Cellar /opt/homebrew/opt /usr/local/Cellar /usr/local/opt /private/var/db/timezone
    /private/etc/localtime /private/etc/ssl /dev/zero /dev/random /dev/urandom
"""
# Not every sysctl: one of them gives another process's environment.
PROFILE = """(version 1)
(deny default)
(allow process-exec process-fork file-read-metadata file-map-executable ipc-posix-sem)
(allow signal process-info* (target same-sandbox))
(allow sysctl-read (sysctl-name-prefix "hw.") (sysctl-name-prefix "machdep.cpu.") (sysctl-name-prefix "kern.os"))
(allow sysctl-read (sysctl-name "kern.version" "kern.hostname" "kern.argmax" "kern.usrstack64" "kern.maxfilesperproc"))
(allow mach-lookup (global-name "com.apple.system.opendirectoryd.libinfo"))
(allow file-read* (literal "/") (literal (param "ABOVE_PACKAGE")))
(allow file-read* file-write-data (literal "/dev/null"))
"""
READ, HIDE, WRITE = "allow file-read*", "deny file-read-data", "allow file-read* file-write*"


def command(confinement: dict[str, Any], home: Path, port: int) -> list[str]:
    """Return what goes before a kernel's own command. It may write in `home`, and call the grader at `port`."""
    rules = dict.fromkeys([*SYSTEM_PATHS.split(), *confinement["readable"]], READ)
    rules |= dict.fromkeys(confinement["hidden"], HIDE)
    # The kernel is confined before it imports the grader's code, so only the assignments in that are hidden.
    rules |= {str(PACKAGE): READ, str(PACKAGE / "builtin"): HIDE, str(PACKAGE / "authoring/starter"): HIDE}
    rules |= dict.fromkeys(confinement["data"], READ) | {str(home): WRITE}
    # The last rule that matches decides, so a folder comes before those inside it.
    paths = sorted(rules, key=len)
    # As parameters, paths need no quoting.
    lines = [f'({rules[path]} (subpath (param "PATH{number}")))' for number, path in enumerate(paths)]
    profile = PROFILE + "\n".join([*lines, f'(allow network-outbound (remote ip "localhost:{port}"))'])
    parameters = (f"-DPATH{number}={path}" for number, path in enumerate(paths))
    return [PROGRAM, "-p", profile, f"-DABOVE_PACKAGE={PACKAGE.parent}", *parameters, "--"]
