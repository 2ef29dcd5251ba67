#!/usr/bin/env python3
"""Redraw the charts and rewrite the tables in docs/ from the benchmarks' CSV files."""

import argparse
import csv
import re
import sys
from dataclasses import dataclass, field
from pathlib import Path

sys.dont_write_bytecode = True
import charts  # noqa: E402

Record = dict[str, str]
OURS = "libtpool"
SHARED = "libtpool.so"
CHARTED = [
    ("empty/1x1", "wall", "Empty task, 1 producer, 1 worker"),
    ("empty/4x4", "wall", "Empty task, 4 producers, 4 workers"),
    ("empty/1x20", "wall", "Empty task, 1 producer, 20 workers"),
    ("100ns/4x4", "wall", "100 ns task, 4 producers, 4 workers"),
    ("round-trip/1x2", "p50", "Submit and wait, median"),
    ("fan-out-1000/1x2", "wall", "1,000 tasks out and back"),
    ("one-per-ms/1x2", "cpu", "CPU at one task a millisecond"),
    ("life-cycle/1x4", "wall", "Pool of 4, one task, destroy"),
    ("timers-million/1x2", "wall", "Schedule and cancel, a million pending"),
]


def table(header: list[str], lines: list[list[str]]) -> str:
    if not lines:
        return "None."
    return "\n".join(f"| {' | '.join(line)} |" for line in [header, ["---"] * len(header), *lines])


def amount(value: float, metric: str) -> str:
    if metric == "bytes":
        return f"{value:.1f} B"
    value = float(f"{value:.3g}")
    scale, unit = (1, "ns") if value < 1e3 else (1e3, "µs") if value < 1e6 else (1e6, "ms")
    return f"{value / scale:g} {unit}"


@dataclass
class Measurement:
    """One metric of one row, for every pool that ran it."""

    row: str
    metric: str
    mode: str
    values: dict[str, float] = field(default_factory=dict)
    targets: list[Record] = field(default_factory=list)

    def peers(self) -> list[str]:
        """Best first."""
        names = [name for name in self.values if not name.startswith(OURS) and name != "perfect"]
        return sorted(names, key=self.values.__getitem__)

    def figure(self, pool: str) -> str:
        return amount(self.values[pool], self.metric) if pool in self.values else ""

    def named(self, pools: list[str]) -> str:
        return f"{pools[0]} {self.figure(pools[0])}" if pools else ""

    def start_of_line(self) -> list[str]:
        return [f"`{self.row}`", self.mode, self.metric, self.figure(OURS)]


def verdict(target: Record) -> str:
    value, goal = float(target["value"]), target["target"]
    if target["verdict"] == "untested":
        return f"{target['pool']} not run"
    words = f"{value:.3g}× {target['pool']} ({goal}×)" if target["pool"] else f"at most {goal} B"
    return f"**missed: {words}**" if target["verdict"] == "MISSED" else words


def speed_tables(measurements: list[Measurement]) -> dict[str, str]:
    judged = {each.row for each in measurements if each.targets}
    targets, others, losses = [], [], []
    for each in measurements:
        peers = each.peers()
        baselines = [name for name in each.values if name.startswith(f"{OURS}-")]
        line = [*each.start_of_line(), each.figure(SHARED), each.named(peers or baselines)]
        # A paced row's wall time is its pace.
        is_main = each.metric == ("p50" if "one-per-" in each.row else "wall")
        if each.targets:
            targets.append([*line, ", ".join(map(verdict, each.targets))])
        elif is_main and each.row not in judged:
            others.append(line)
        else:
            continue
        better = [name for name in peers if each.values[name] < each.values[OURS]]
        if better:
            ahead = each.values[OURS] / each.values[better[0]]
            losses.append([f"`{each.row}`", each.metric, ", ".join(better), f"{ahead:.2f}×"])
    header = ["Row", "Mode", "Measure", OURS, "Shared", "Best peer, or baseline"]
    return {
        "targets": table([*header, "Ratio (target)"], targets),
        "losses": table(["Row", "Measure", "Ahead of libtpool", "The best by"], losses),
        "others": table(header, others),
    }


def speed_page(records: list[Record]) -> tuple[dict[str, str], str]:
    measurements: dict[tuple[str, str], Measurement] = {}
    for record in records:
        key = record["row"], record["metric"]
        each = measurements.setdefault(key, Measurement(*key, record["mode"]))
        if record["target"]:
            each.targets.append(record)
        else:
            each.values[record["pool"]] = float(record["value"])
    panels = []
    for row, metric, title in CHARTED:
        each = measurements[row, metric]
        bars = [(name, each.values[name], each.figure(name)) for name in [OURS, *each.peers()]]
        panels.append(charts.bar_panel(title, bars, OURS))
    chart = charts.chart("Time for one operation. Shorter is better.", panels, 205, [])
    return speed_tables(list(measurements.values())), chart


def overload_figure(cell: Record) -> str:
    """What the cell's scenario is about."""
    lost = int(cell["refused"]) + int(cell["dropped"])
    words = f"{float(cell['goodput']):.1%}"
    if cell["scenario"] == "load-0.5":
        words += f", {lost / int(cell['offered']):.2%} lost"
    elif cell["scenario"].startswith("burst"):
        words = f"{lost} lost, {cell['late']} late"
    elif cell["scenario"] == "step":
        recovery = float(cell["recovery_ms"])
        words += ", not back" if recovery == float("inf") else f", back in {recovery:.0f} ms"
    elif cell["scenario"] == "priority":
        words += f", {cell['high_lost']} high lost"
    return f"**missed: {words}**" if cell["verdict"] == "MISSED" else words


def overload_page(records: list[Record]) -> tuple[dict[str, str], str]:
    scenarios, means, arms = (list(dict.fromkeys(record[column] for record in records))
                              for column in ("scenario", "mean_ms", "arm"))
    cells = {(cell["scenario"], cell["mean_ms"], cell["arm"]): cell for cell in records}
    results = [[f"`{scenario}`", f"{mean} ms",
                *(overload_figure(cells[scenario, mean, arm]) for arm in arms)]
               for scenario in scenarios for mean in means]
    latencies = [[f"{mean} ms", *("{:,.0f} / {:,.0f}".format(
        *(float(cells["load-5", mean, arm][column]) for column in ("p50_ms", "p99_ms")))
        for arm in arms)] for mean in means]
    loads = [scenario for scenario in scenarios if scenario.startswith("load-")]
    panels = [
        charts.percent_panel(
            f"Tasks of {mean} ms", [load.removeprefix("load-") + "×" for load in loads],
            "offered load, in capacities",
            [[float(cells[load, mean, arm]["goodput"]) for load in loads] for arm in arms])
        for mean in means
    ]
    tables = {"results": table(["Scenario", "Run time", *arms], results),
              "latencies": table(["Run time", *arms], latencies)}
    return tables, charts.chart("Goodput: tasks finished in time, as a share of capacity",
                                panels, 250, arms)


def publish(source: Path, docs: Path) -> None:
    with source.open(encoding="utf-8-sig", newline="") as file:
        records = list(csv.DictReader(file))
    if not records:
        raise ValueError("it holds no results")
    is_overload = "scenario" in records[0]
    tables, chart = (overload_page if is_overload else speed_page)(records)
    page = docs / ("overload.md" if is_overload else "performance.md")
    content = page.read_text(encoding="utf-8")
    for name, markdown in tables.items():
        place = re.search(f"<!-- table: {name} -->\n(.*?)<!-- end -->", content, re.DOTALL)
        if not place:
            raise ValueError(f"{page} has no place for the table '{name}'")
        content = f"{content[:place.start(1)]}\n{markdown}\n\n{content[place.end(1):]}"
    page.write_text(content, encoding="utf-8")
    page.with_suffix(".svg").write_text(chart, encoding="utf-8")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sources", nargs="+", type=Path, metavar="CSV",
                        help="from an unfiltered run of bench-peers or bench-overload")
    parser.add_argument("--docs", type=Path, default=Path(__file__).parent.parent / "docs")
    arguments = parser.parse_args()
    for source in arguments.sources:
        try:
            publish(source, arguments.docs)
        except KeyError as missing:
            sys.exit(f"{source}: it lacks {missing}; give the CSV of an unfiltered run")
        except (OSError, ValueError) as error:
            sys.exit(f"{source}: {error}")


if __name__ == "__main__":
    main()
