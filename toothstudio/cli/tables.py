"""Scores side by side, as text."""

from collections.abc import Mapping


def figure_table(columns: Mapping[str, Mapping[str, float | None]]) -> str:
    rows = [["", *columns]]
    for name in next(iter(columns.values())):
        values = (figures[name] for figures in columns.values())
        rows.append(
            [name, *(f"{x:.3f}" if isinstance(x, float) else "-" if x is None else str(x) for x in values)]
        )
    return "\n".join(f"{name:<18}" + "".join(f"{cell:>13}" for cell in cells) for name, *cells in rows)
