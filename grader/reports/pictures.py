"""Lay out a check's picture as the coordinates of an SVG, which the page's template then draws."""

from dataclasses import dataclass, field

from grader.model.result import Picture

WIDTH, HEIGHT, MARGIN = 440, 200, 24


@dataclass
class Drawing:
    # Each has its series ("expected" or "got") first.
    bars: list[tuple[str, float, float, float, float, float]] = field(default_factory=list)
    paths: list[tuple[str, list[tuple[float, float]]]] = field(default_factory=list)
    labels: list[tuple[float, float, str]] = field(default_factory=list)
    baseline: float | None = None


def draw(picture: Picture) -> Drawing:
    series = {"expected": picture.expected, "got": picture.got}
    drawing = Drawing()
    if picture.kind == "path":
        xs, ys = ([point[axis] for points in series.values() for point in points] for axis in (0, 1))
        for name, points in series.items():
            drawing.paths.append(
                (name, [(_scaled(x, xs, WIDTH), HEIGHT - _scaled(y, ys, HEIGHT)) for x, y in points])
            )
        return drawing
    values = [0.0, *picture.expected[0], *picture.got[0]]
    zero = drawing.baseline = HEIGHT - _scaled(0, values, HEIGHT)
    slot = (WIDTH - 2 * MARGIN) / len(picture.expected[0])
    width = min(slot * 0.38, 36)
    for index in range(len(picture.expected[0])):
        middle = MARGIN + slot * (index + 0.5)
        drawing.labels.append((round(middle, 1), HEIGHT - 4, f"[{index}]"))
        for name, left in (("expected", middle - width - 1), ("got", middle + 1)):
            value = series[name][0][index]
            top = HEIGHT - _scaled(value, values, HEIGHT)
            drawing.bars.append(
                (name, round(left, 1), min(top, zero), round(width, 1), round(abs(top - zero), 1), value)
            )
    return drawing


def _scaled(value: float, among: list[float], length: int) -> float:
    low, high = min(among) / 2, max(among) / 2
    return round(
        MARGIN + (length - 2 * MARGIN) * ((value / 2 - low) / (high - low) if high > low else 0.5), 1
    )
