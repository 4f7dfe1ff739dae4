"""Read a date and time as an LMS or a teacher writes it, in English or Russian."""

import re
import zoneinfo
from datetime import UTC, datetime, timedelta, timezone, tzinfo

from dateutil import parser, tz

RUSSIAN_MONTHS = "янв фев мар апр ма[йя] июн июл авг сен окт ноя дек"
ENGLISH_MONTHS = "Jan Feb Mar Apr May Jun Jul Aug Sep Oct Nov Dec"
ZONES = {"MSK": 3 * 3600}


def parse_time(spelled: str, zone: tzinfo | None, *, end_of_day: bool = False) -> datetime:
    """Read a date, with or without a time, or a Unix timestamp. `zone` is for one that names no zone.

    Raises ValueError if it is not a whole date, or if its day and month could be either way round.
    """
    spelled = spelled.strip()
    if re.fullmatch(r"\d{10}(\.\d+)?", spelled):
        return datetime.fromtimestamp(float(spelled), UTC)
    # dateutil reads UTC+3 as POSIX does, three hours behind.
    spelled = re.sub(r"(?:UTC|GMT)\s*(?=[+-]\d)", "", _in_english(spelled))
    if set(re.findall(r"\b[A-Z]{3,4}\b", spelled)) - {"UTC", "GMT", *ZONES, *ENGLISH_MONTHS.upper().split()}:
        raise ValueError("write its time zone as an offset, such as +03:00")
    readings = _readings(spelled, (23, 59, 59) if end_of_day and ":" not in spelled else (0, 0, 0))
    if len(readings) != 1:
        raise ValueError(
            "it is not a whole date, or day and month could be swapped; write it as 2027-01-31 23:59"
        )
    moment = readings.pop()
    return at_fixed_offset(moment if moment.tzinfo else moment.replace(tzinfo=zone or UTC))


def at_fixed_offset(moment: datetime) -> datetime:
    """Return a moment as it is once it has been stored: with its offset, and without its zone's rules."""
    return moment.replace(tzinfo=timezone(moment.utcoffset() or timedelta()))


def zone_named(name: str) -> tzinfo:
    """Return a zone such as "Europe/Moscow". Raises ValueError for an unknown one."""
    # dateutil also takes paths, and abbreviations that mean different zones on different machines.
    zone = tz.gettz(name) if re.fullmatch(r"UTC|[A-Z][a-z]+(/[A-Za-z_-]+)+", name) else None
    if zone is None:
        raise ValueError(f"there is no time zone {name}. Write it as Europe/Moscow or America/New_York")
    return zone


def zone_of(moment: datetime) -> tzinfo:
    """Return this machine's zone if it has the moment's offset, and otherwise that offset all year round."""
    own, offset = tz.tzlocal(), moment.utcoffset()
    return own if offset and moment.astimezone(own).utcoffset() == offset else moment.tzinfo or UTC


def clocks_may_change(start: datetime, end: datetime) -> bool:
    """Return whether clocks change between two moments in any zone that has the first one's offset."""
    offset, zones = start.utcoffset(), map(zoneinfo.ZoneInfo, zoneinfo.available_timezones())
    same = [zone for zone in zones if start.astimezone(zone).utcoffset() == offset] if offset else []
    return any(end.astimezone(zone).strftime("%z") != start.strftime("%z") for zone in same)


def _in_english(spelled: str) -> str:
    """Translate Russian months and Moscow's zone, and drop any other Russian word."""
    for russian, english in zip(RUSSIAN_MONTHS.split(), ENGLISH_MONTHS.split(), strict=True):
        spelled = re.sub(rf"\b{russian}[а-я]*\.?", english, spelled, flags=re.IGNORECASE)
    return re.sub(r"[а-я]+\.?", " ", spelled.replace("МСК", "MSK"), flags=re.IGNORECASE)


def _readings(spelled: str, default_clock: tuple[int, int, int]) -> set[datetime]:
    """Return every moment that the text could mean."""
    if re.match(r"\d{4}", spelled):
        day_first_choices = [False]
    elif re.match(r"\d+\.\d", spelled):
        day_first_choices = [True]
    else:
        day_first_choices = [False, True]
    # dateutil fills a missing part from the default, so a date that lacks one reads differently with each.
    defaults = [datetime(2000, 1, 1, *default_clock), datetime(2004, 3, 3, *default_clock)]
    try:
        return {
            parser.parse(spelled, dayfirst=day_first, default=default, tzinfos=ZONES)
            for day_first in day_first_choices
            for default in defaults
        }
    except (ValueError, OverflowError):
        return set()
