"""Draws the README's chart, docs/chart.png, from the table in docs/papers.md."""

import re
from pathlib import Path

import harness  # noqa: F401 (checks the version of Python)

from matplotlib.figure import Figure

DOCS = Path(__file__).parents[1] / "docs"
PANELS = {"ODIR score": "Diseases", "DRIVE A/V accuracy": "Arteries and veins"}


def main() -> None:
    table = (DOCS / "papers.md").read_text(encoding="utf-8").partition("## Figures")[2].partition("\n## ")[0]
    rows = [[cell.strip(" *`") for cell in line.split("|")[1:-1]] for line in table.splitlines()]
    figure = Figure(figsize=(10, 3.8), dpi=100, layout="constrained")
    for axes, (measure, title) in zip(figure.subplots(1, 2), PANELS.items(), strict=True):
        for name, _, score, *_, latency in (row for row in rows if row[1:2] == [measure]):
            if re.fullmatch(r"[\d.]+", latency):
                point = (float(latency), float(score.split()[0].rstrip("%")))
                is_shipped = "shipped" in name.lower()
                axes.plot(*point, "o", color="tab:red" if is_shipped else "tab:gray", markersize=8)
                axes.annotate(name, point, (0, 8), textcoords="offset points", ha="center", fontsize=9)
        axes.set(title=title, xscale="log", xlabel="The network's time, in ResNet-50 passes", ylabel=measure)
        axes.margins(0.3, 0.2)
        axes.grid(alpha=0.3)
    figure.savefig(DOCS / "chart.png")


if __name__ == "__main__":
    main()
