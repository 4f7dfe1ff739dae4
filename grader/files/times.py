"""Read a date and time as a platform exports it or a teacher types it."""

import re
from datetime import UTC, datetime, tzinfo

from dateutil import parser

RUSSIAN_MONTHS = "янв фев мар апр ма[йя] июн июл авг сен окт ноя дек"
ENGLISH_MONTHS = "Jan Feb Mar Apr May Jun Jul Aug Sep Oct Nov Dec"
ZONES = {"MSK": 3 * 3600}


def parse_time(spelled: str, zone: tzinfo | None, *, end_of_day: bool = False) -> datetime:
    """Raises ValueError, also where day and month could be either way round. `zone` is for a time with none."""
    spelled = spelled.strip()
    if re.fullmatch(r"\d{10}(\.\d+)?", spelled):
        return datetime.fromtimestamp(float(spelled), UTC)
    for russian, english in zip(RUSSIAN_MONTHS.split(), ENGLISH_MONTHS.split(), strict=True):
        spelled = re.sub(rf"\b{russian}[а-я]*\.?", english, spelled, flags=re.IGNORECASE)
    spelled = re.sub(r"[а-я]+\.?", " ", spelled.replace("МСК", "MSK"), flags=re.IGNORECASE)
    # dateutil reads UTC+3 as POSIX does, three hours behind.
    spelled = re.sub(r"(?:UTC|GMT)\s*(?=[+-]\d)", "", spelled)
    if set(re.findall(r"\b[A-Z]{3,4}\b", spelled)) - {"UTC", "GMT", *ZONES, *ENGLISH_MONTHS.upper().split()}:
        raise ValueError("write its time zone as an offset, such as +03:00")
    clock = (23, 59, 59) if end_of_day and ":" not in spelled else (0, 0, 0)
    day_orders = (
        [False] if re.match(r"\d{4}", spelled) else [True] if re.match(r"\d+\.\d", spelled) else [False, True]
    )
    try:
        readings = {
            parser.parse(
                spelled, dayfirst=day_first, default=datetime(year, month, month, *clock), tzinfos=ZONES
            )
            for day_first in day_orders
            for year, month in ((2000, 1), (2004, 3))
        }
    except (ValueError, OverflowError):
        readings = set()
    if len(readings) != 1:
        raise ValueError(
            "it is not a whole date, or day and month could be swapped; write it as 2027-01-31 23:59"
        )
    moment = readings.pop()
    return moment if moment.tzinfo else moment.replace(tzinfo=zone or UTC)
