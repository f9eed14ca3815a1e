"""What all charts start from."""

from typing import Any

from matplotlib.figure import Figure


def new_chart(width: float = 7, height: float = 3.5, columns: int = 1) -> tuple[Figure, Any]:
    """A figure and its axes, in inches."""
    figure = Figure(figsize=(width, height), dpi=80, layout="constrained")
    return figure, figure.subplots(1, columns)
