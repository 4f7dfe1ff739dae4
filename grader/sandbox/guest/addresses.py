"""Give each download one address, however a library or a command spells it."""

from __future__ import annotations

import re
from urllib.parse import quote, unquote

DRIVE_DOWNLOAD = "https://drive.usercontent.google.com/download?export=download&confirm=t&id="
DRIVE_LINK = re.compile(
    r"https?://(?:drive|docs|drive\.usercontent)\.google\.com/(?:file/d/|.*[?&]id=)([\w-]+)"
)
WEB_LINK = re.compile(r"(https?://[^/?#]+)/?([^#]*)", re.IGNORECASE)
LONGEST_ADDRESS = 1000


def address_of(link: str) -> str:
    """Return the link in its one spelling, or "" if it is not on the web.

    >>> address_of("HTTP://Host/my data.csv#top")
    'http://host/my%20data.csv'
    """
    if drive := DRIVE_LINK.match(link):
        address = DRIVE_DOWNLOAD + drive[1]
    elif web := WEB_LINK.match(link):
        # requests decodes the escapes of these characters.
        rest = re.sub(r"%(7[Ee]|2[DdEe]|5[Ff])", lambda escape: unquote(escape[0]), web[2])
        address = f"{web[1].lower()}/" + quote(rest, safe="%/:=&?~+!$,;'@()*", errors="replace")
    else:
        return ""
    return address if len(address) <= LONGEST_ADDRESS else ""


def drive_link(link_or_id: str) -> str:
    """Return a link for what gdown is given, which may be just the id of a file."""
    return DRIVE_DOWNLOAD + link_or_id if re.fullmatch(r"[\w-]{20,}", link_or_id) else link_or_id
