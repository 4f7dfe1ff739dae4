"""Lay out a check's picture, which the page's template then draws."""

from dataclasses import dataclass

from grader.model.result import Picture

WIDTH, HEIGHT, MARGIN = 440, 200, 24


@dataclass(frozen=True)
class Bar:
    # "expected" or "got".
    series: str
    number: str
    # In percent of the room for bars, which lie on their side so that a phone has room for the numbers.
    left: float
    width: float


@dataclass(frozen=True)
class Bars:
    rows: list[tuple[str, list[Bar]]]
    zero: float


def bars(picture: Picture) -> Bars:
    """Lay out a pair of bars, the expected value and the student's, for each coordinate."""
    expected, got = picture.expected[0], picture.got[0]
    values = [0.0, *expected, *got]
    zero = 100 * _share(0, values)

    def bar(series: str, value: float, digits: int) -> Bar:
        end = 100 * _share(value, values)
        return Bar(
            series,
            f"{value + 0.0:.{digits}g}".replace("-", "−"),
            round(min(zero, end), 1),
            round(abs(end - zero), 1),
        )

    rows = []
    for index, (right, given) in enumerate(zip(expected, got, strict=False)):
        name = picture.names[index] if index < len(picture.names) else f"[{index}]"
        # Two numbers that differ by little must not look equal.
        digits = 6 if f"{right:.4g}" == f"{given:.4g}" and abs(right - given) > 1e-5 * abs(right) else 4
        rows.append((name, [bar("expected", right, digits), bar("got", given, digits)]))
    return Bars(rows, round(zero, 1))


def paths(picture: Picture) -> list[tuple[str, list[tuple[float, float]]]]:
    """Return each series with its points in the coordinates of an SVG."""
    series = {"expected": picture.expected, "got": picture.got}
    xs, ys = ([point[axis] for points in series.values() for point in points] for axis in (0, 1))
    return [
        (name, [(_scaled(x, xs, WIDTH), HEIGHT - _scaled(y, ys, HEIGHT)) for x, y in points])
        for name, points in series.items()
    ]


def _scaled(value: float, among: list[float], length: int) -> float:
    return round(MARGIN + (length - 2 * MARGIN) * _share(value, among), 1)


def _share(value: float, among: list[float]) -> float:
    """Return where a value lies in the range of `among`, from 0 to 1."""
    # Halved, since the difference of two huge numbers can overflow.
    low, high = min(among) / 2, max(among) / 2
    return (value / 2 - low) / (high - low) if high > low else 0.5
