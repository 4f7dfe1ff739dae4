"""One notebook of pandas: functions of DataFrames, and variables that build on each other."""

from tests.accuracy.course import Course, right, wrong

NOTEBOOK = '''
import numpy as np
import pandas as pd

rng = np.random.default_rng(0)
sales = pd.DataFrame({"shop": rng.choice(["north", "east", "south"], 30), "units": rng.integers(1, 9, 30)})
sales["price"] = rng.uniform(2, 20, 30).round(2)
sales["discount"] = np.where(np.arange(30) % 4, rng.uniform(0.05, 0.3, 30).round(2), np.nan)
visits = pd.DataFrame(rng.normal(5, 2, size=(2000, 3)), columns=["morning", "noon", "evening"])
# %%
def with_revenue(table: pd.DataFrame):
    """Return the table with a last column "revenue", the units times the price."""
    ### BEGIN SOLUTION
    return table.assign(revenue=table.units * table.price)
    ### END SOLUTION


def revenue_by_shop(table: pd.DataFrame):
    """Return each shop's total revenue, in the order of the shops' names."""
    ### BEGIN SOLUTION
    return with_revenue(table).groupby("shop").revenue.sum()
    ### END SOLUTION


def dearest(table: pd.DataFrame, count):
    """Return the `count` rows with the highest prices, the dearest first."""
    ### BEGIN SOLUTION
    return table.sort_values("price", ascending=False).head(count)
    ### END SOLUTION


def fill_discounts(table: pd.DataFrame):
    """Set each missing discount to 0, in the table itself."""
    ### BEGIN SOLUTION
    table["discount"] = table["discount"].fillna(0)
    ### END SOLUTION


def rescaled(column: pd.Series):
    """Return the column, moved and stretched to run from 0 to 1."""
    ### BEGIN SOLUTION
    return (column - column.min()) / (column.max() - column.min())
    ### END SOLUTION


def shop_counts(table: pd.DataFrame):
    """Return a dict of the number of rows of each shop that the table has."""
    ### BEGIN SOLUTION
    return table.shop.value_counts().to_dict()
    ### END SOLUTION


def holdout(table: pd.DataFrame, count):
    """Return `count` rows picked at random, and the other rows."""
    ### BEGIN SOLUTION
    held = table.sample(count, random_state=0)
    return held, table.drop(held.index)
    ### END SOLUTION
# %%
with_revenue(sales.copy())
revenue_by_shop(sales.copy())
dearest(sales.copy(), 3)
fill_discounts(sales.copy())
rescaled(sales.price.copy())
shop_counts(sales)
holdout(sales, 10)
# %%
# `missing_share` is the share of rows with no discount.
### BEGIN SOLUTION
missing_share = sales.discount.isna().mean()
### END SOLUTION
# %%
# `standard` is visits, with each column's mean subtracted and divided by the column's .std().
### BEGIN SOLUTION
standard = (visits - visits.mean()) / visits.std()
### END SOLUTION
# %%
# `outliers` has, for each column of standard, the number of values beyond 2 on either side.
### BEGIN SOLUTION
outliers = (standard.abs() > 2).sum()
### END SOLUTION
# %%
# `preview` is any five rows of sales, picked at random.
### BEGIN SOLUTION
preview = sales.sample(5, random_state=3)
### END SOLUTION
# %%
# `best_bins` is a number of bins that you find good for a histogram of the prices.
### BEGIN SOLUTION
best_bins = 8
### END SOLUTION
# %%
# `conclusion` says in a sentence what you would do about the missing discounts.
### BEGIN SOLUTION
conclusion = "A missing discount most likely means that none was given, so I would fill in 0."
### END SOLUTION
'''

BY_HAND = ("preview", "conclusion")
TASKS = [
    *("with_revenue", "revenue_by_shop", "dearest", "fill_discounts", "rescaled", "shop_counts", "holdout"),
    *("missing_share", "standard", "outliers", "preview", "best_bins", "conclusion"),
]

STUDENTS = {
    "ann": [
        right(
            "with_revenue",
            "adds the column to its argument",
            "table['revenue'] = table['units'] * table['price']\nreturn table",
        ),
        right(
            "revenue_by_shop",
            "a Series with no name",
            "return (table.units * table.price).groupby(table.shop).sum()",
        ),
        right(
            "dearest", "rows numbered afresh", "return table.nlargest(count, 'price').reset_index(drop=True)"
        ),
        right("fill_discounts", "a mask", "table.loc[table.discount.isna(), 'discount'] = 0"),
        right(
            "rescaled",
            "an array",
            "values = column.to_numpy()\nreturn (values - values.min()) / np.ptp(values)",
        ),
        right("shop_counts", "a Counter", "from collections import Counter\nreturn Counter(table['shop'])"),
        right(
            "holdout",
            "a mask from another generator",
            """
            is_held = np.random.default_rng().permutation(len(table)) < count
            return table[is_held].sample(frac=1), table[~is_held]
            """,
        ),
        right("missing_share", "from a count", "missing_share = 1 - sales['discount'].count() / len(sales)"),
        right(
            "standard",
            "column by column",
            "standard = visits.apply(lambda column: (column - column.mean()) / column.std())",
        ),
        right("preview", "other rows", "preview = sales.sample(5)"),
        right("best_bins", "the same number", "best_bins = 2 ** 3"),
        right("conclusion", "other words", "conclusion = 'Treat them as zero.'"),
    ],
    "bob": [
        right("with_revenue", "eval", "return table.eval('revenue = units * price')"),
        right(
            "revenue_by_shop",
            "a pivot table",
            "return with_revenue(table).pivot_table('revenue', 'shop', aggfunc='sum')['revenue']",
        ),
        right("dearest", "by position", "return table.iloc[np.argsort(-table.price.to_numpy())[:count]]"),
        right(
            "fill_discounts",
            "returns the table too",
            "table.fillna({'discount': 0}, inplace=True)\nreturn table",
        ),
        right(
            "holdout",
            "shuffles, and then cuts",
            "mixed = table.sample(frac=1)\nreturn mixed[:count], mixed[count:]",
        ),
        right("standard", "methods for operators", "standard = visits.sub(visits.mean()).div(visits.std())"),
        right("outliers", "each side apart", "outliers = (standard > 2).sum() + (standard < -2).sum()"),
    ],
    "cat": [
        wrong("with_revenue", "adds", "return table.assign(revenue=table.units + table.price)"),
        right(
            "revenue_by_shop",
            "calls a wrong function",
            "return with_revenue(table).groupby('shop')['revenue'].agg('sum')",
        ),
        wrong("dearest", "always three", "return table.nlargest(3, 'price')"),
        wrong("fill_discounts", "fills a copy", "table = table.fillna({'discount': 0})"),
        wrong(
            "rescaled",
            "uses the notebook's range",
            "return (column - sales.price.min()) / (sales.price.max() - sales.price.min())",
        ),
        wrong(
            "shop_counts",
            "a shop that is not there",
            "return {'west': 0, **table.shop.value_counts().to_dict()}",
        ),
        wrong("holdout", "the parts overlap", "return table.sample(count), table.sample(len(table) - count)"),
        wrong("missing_share", "per cent", "missing_share = 100 * sales.discount.isna().mean()"),
        wrong("standard", "divides by the variance", "standard = (visits - visits.mean()) / visits.var()"),
        right("outliers", "from a wrong variable", "outliers = standard.abs().gt(2).sum()"),
    ],
    "dan": [
        wrong(
            "with_revenue",
            "another name for the column",
            "return table.assign(income=table.units * table.price)",
        ),
        wrong(
            "revenue_by_shop",
            "the right numbers under the wrong shops",
            """
            totals = with_revenue(table).groupby("shop").revenue.sum()
            return pd.Series(totals.to_numpy(), totals.index[::-1])
            """,
        ),
        wrong("dearest", "the cheapest of them first", "return table.sort_values('price').tail(count)"),
        wrong("fill_discounts", "drops the rows", "table.dropna(inplace=True)"),
        wrong("rescaled", "divides by the largest", "return (column - column.min()) / column.max()"),
        wrong("holdout", "the first rows", "return table[:count], table[count:]"),
        wrong(
            "standard",
            "one row of 2,000 is lost",
            "standard = (visits - visits.mean()) / visits.std()\nstandard.iloc[7] = 0",
        ),
        wrong("outliers", "one side only", "outliers = (standard > 2).sum()"),
    ],
}

COURSE = Course("tables", {"hw.ipynb": NOTEBOOK}, TASKS, STUDENTS, by_hand=BY_HAND)
