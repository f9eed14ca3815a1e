"""Grouped figures with 95% intervals. Each table has the columns `value`, `low` and `high`."""

from collections.abc import Callable

import pandas as pd

from alchemy_agents.core.statistics import Interval, mean_interval, share_interval, sum_interval


def _table(frame: pd.DataFrame, by: str, figure: Callable[[pd.DataFrame], tuple[float, float, float]]) -> pd.DataFrame:
    rows = [(key, *figure(group), len(group)) for key, group in frame.groupby(by, observed=True)]
    types = {"value": float, "low": float, "high": float, "count": int}  # also for a table without rows
    return pd.DataFrame(rows, columns=[by, *types]).astype(types)


def shares(frame: pd.DataFrame, by: str, column: str) -> pd.DataFrame:
    """How often `column` is true in each group. Rows from one deal (`seed`) count together."""
    return _table(frame, by, lambda rows: (rows[column].mean(), *share_interval(rows[column], rows["seed"])))


def means(frame: pd.DataFrame, by: str, column: str, bounds: Interval | None = None) -> pd.DataFrame:
    """The mean of `column` in each group, over deals. Without `bounds`, under ten deals give no interval."""
    bounds = (0, 1) if frame[column].dtype == bool else bounds

    def figure(rows: pd.DataFrame) -> tuple[float, float, float]:
        by_deal = rows.groupby("seed")[column].mean()
        return by_deal.mean(), *mean_interval(by_deal, bounds=bounds)

    return _table(frame, by, figure)


def differences(first: pd.DataFrame, second: pd.DataFrame) -> pd.DataFrame:
    """The first table's values less the second's, for the entries that both have, the largest gap first."""
    key, rows = first.columns[0], []
    for row in first.merge(second, on=key, suffixes=("", "_2")).to_dict("records"):
        values, intervals = [row["value"], row["value_2"]], [(row["low"], row["high"]), (row["low_2"], row["high_2"])]
        rows.append((row[key], values[0] - values[1], *sum_interval(values, intervals, [1, -1])))
    table = pd.DataFrame(rows, columns=[key, "value", "low", "high"])
    return table.sort_values("value", key=abs, ascending=False, ignore_index=True)
