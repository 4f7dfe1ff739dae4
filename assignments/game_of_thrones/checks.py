"""The features that the task asks for, and practice data. assignment.toml says how predictions are scored."""

from collections.abc import Mapping
from typing import Any

from grader import feature, practice_data

from .cultures import GROUP_OF

Row = Mapping[str, Any]


@practice_data
def practice_rows(rng: Any) -> dict[str, list[dict[str, Any]]]:
    # Imported here because it needs numpy, which grading a CSV does without.
    from .practice import TEST, TRAIN, characters

    return {"train": characters(rng, range(1, 1558), TRAIN), "test": characters(rng, range(1558, 1947), TEST)}


@feature("boolDeadRelations", "It should be 1 exactly where numDeadRelations is above 0.")
def has_dead_relations(row: Row) -> bool | None:
    return None if row["numDeadRelations"] == "" else row["numDeadRelations"] > 0


@feature("age_value", "It should be the age, and 0 where the age is unknown.")
def age_value(row: Row) -> float | None:
    return None if _is_broken(row) else row["age"] or 0


@feature(
    "age_no_data", "It should be 1 exactly where the age is unknown. Work it out before filling the gaps."
)
def age_no_data(row: Row) -> bool | None:
    return None if _is_broken(row) else row["age"] == ""


@feature(
    "culture_grouped", "Look up the lower-cased culture in the table, and use culture_no_data for the rest."
)
def culture_grouped(row: Row) -> str:
    return GROUP_OF.get(row["culture"], "culture_no_data")


def _is_broken(row: Row) -> bool:
    """Students may repair these rows, or count their age as unknown."""
    return bool(row["age"] != "" and row["age"] < 0)
