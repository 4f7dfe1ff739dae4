"""Made-up characters with the real files' columns, sizes, shares of missing values and broken rows."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from .cultures import GROUP_OF

HOUSES = [
    "Night's Watch",
    *(f"House {name}" for name in ("Frey", "Stark", "Targaryen", "Lannister", "Greyjoy")),
]
TITLES = ["Ser", "Maester", "Archmaester", "Lord", "Septon", "Lady", "Princess", "Prince"]
# S.No -> dateOfBirth and age.
BROKEN_ROWS = {1685: (278279.0, -277980.0), 1869: (298299.0, -298001.0)}


@dataclass(frozen=True)
class Shares:
    """The share of rows in which a value is known, or a flag is set."""

    alive: float
    title: float
    male: float
    culture: float
    age: float
    family: float
    house: float
    married: float
    books: tuple[float, ...]
    bereaved: float
    median_popularity: float


TRAIN = Shares(
    0.778, 0.461, 0.591, 0.313, 0.179, 0.013, 0.755, 0.128, (0.14, 0.33, 0.43, 0.56, 0.33), 0.044, 0.025
)
TEST = Shares(
    0.614, 0.568, 0.733, 0.486, 0.396, 0.008, 0.882, 0.195, (0.44, 0.56, 0.68, 0.71, 0.66), 0.19, 0.1
)


def characters(rng: Generator, ids: range, shares: Shares) -> list[dict[str, Any]]:
    count = len(ids)

    def flag(share: float) -> NDArray[np.int64]:
        return (rng.permutation(count) < round(share * count)).astype(np.int64)

    def known(present: NDArray[Any], values: Any) -> list[Any]:
        return [
            value if is_known else None
            for is_known, value in zip(present.tolist(), np.asarray(values).tolist(), strict=True)
        ]

    def skewed(common: list[str], rare: str = "", rare_count: int = 0) -> NDArray[Any]:
        choices = [*common, *(f"{rare} {number}" for number in range(rare_count))]
        weights = 1 / np.arange(2, len(choices) + 2)
        return rng.choice(choices, count, p=weights / weights.sum())

    def people(role: str) -> list[str]:
        return [f"{role} {number}" for number in rng.integers(1, 400, count)]

    noble, male, dated, family, married = map(
        flag, (shares.title, shares.male, shares.age, shares.family, shares.married)
    )
    books = [flag(share) for share in shares.books]
    popularity = np.minimum(
        1, np.round(rng.lognormal(np.log(shares.median_popularity), 1.25, count) * 299) / 299
    )
    dead_relations = flag(shares.bereaved) * rng.integers(1, 9, count)
    age = np.minimum(100, rng.gamma(2.2, 16, count).round())
    luck = 2.4 * books[3] - 1.5 * books[0] * (1 - books[4]) - 0.8 * male - 2.5 * np.sqrt(popularity)
    luck += rng.logistic(0, 0.6, count) - dated * age / 60 - (dead_relations > 0)
    alive = (luck > np.quantile(luck, 1 - shares.alive)).astype(int)
    cultures = sorted(
        GROUP_OF, key=lambda name: name not in ("northmen", "ironborn", "free folk", "braavosi")
    )
    columns = {
        "S.No": list(ids),
        "name": [f"Character {number}" for number in ids],
        "title": known(noble, skewed(TITLES, "Keep", 220)),
        "male": male.tolist(),
        "culture": known(flag(shares.culture), skewed([name.title() for name in cultures])),
        # As in the real data, the ages of the living are counted to the year 305.
        "dateOfBirth": known(dated, 305 - age - (1 - alive) * rng.integers(5, 90, count)),
        **{relative: known(family, people(relative.title())) for relative in ("mother", "father", "heir")},
        "house": known(flag(shares.house), skewed(HOUSES, "House", 380)),
        "spouse": known(married, people("Spouse")),
        **{f"book{number}": book.tolist() for number, book in enumerate(books, 1)},
        **{f"isAlive{relative}": known(family, 1.0 * flag(0.5)) for relative in ("Mother", "Father", "Heir")},
        "isAliveSpouse": known(married, 1.0 * flag(0.78)),
        "isMarried": married.tolist(),
        "isNoble": noble.tolist(),
        "age": known(dated, age),
        "numDeadRelations": dead_relations.tolist(),
        "popularity": popularity.tolist(),
        "isAlive": alive.tolist(),
    }
    rows = [dict(zip(columns, values, strict=True)) for values in zip(*columns.values(), strict=True)]
    for row in rows:
        row["dateOfBirth"], row["age"] = BROKEN_ROWS.get(row["S.No"], (row["dateOfBirth"], row["age"]))
    return rows
