"""The study's page and plot, from its recorded figures."""

from collections.abc import Sequence
from pathlib import Path
from statistics import fmean
from textwrap import fill
from typing import Any

import jinja2

from benchmarks.study import plan

_SYSTEMS = {"supervised": "#999999", "student": "#ee7733", "delivered": "#4477aa"}
_PLOTTED = {"auc": "mean AUC", "f1_micro": "micro-F1"}


def verdict(differences: Sequence[dict[str, Any] | None], keys: Sequence[str], sign: int) -> str:
    """On a claim that the `differences` have this sign, in at least one of the metrics."""
    if not differences or not all(differences):
        return "not run"
    by_metric = [
        [sorted(sign * end for end in one[key]["interval"] or (0, 0)) for one in differences if one]
        for key in keys
    ]
    better = any(all(low > 0 for low, _ in runs) for runs in by_metric)
    worse = any(all(high < 0 for _, high in runs) for runs in by_metric)
    if better and worse:
        return "holds in one metric, and not in the other"
    return "holds" if better else "does not hold" if worse else "cannot be told at this size"


def _estimate(one: dict[str, Any] | None, signed: bool = False) -> str:
    if not one or one["value"] is None or not one["interval"]:
        return "-"
    form = "{:+.3f}" if signed else "{:.3f}"
    return f"{form} ({form} to {form})".format(one["value"], *one["interval"])


def write(folder: Path, study: dict[str, Any], runs: dict[str, plan.Run]) -> None:
    done = study["runs"]

    def judged(field: str, names: list[str], sign: int, keys: Sequence[str] = (*_PLOTTED,)) -> str:
        return verdict([done.get(name, {}).get(field) for name in names], keys, sign)

    def mean_gain(key: str) -> float:
        return fmean(done[name]["student_minus_supervised"][key]["value"] for name in plan.SEEDS)

    def mean_delivered(key: str) -> float:
        return fmean(done[name]["systems"]["delivered"][key]["value"] for name in plan.SEEDS)

    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["estimate"] = _estimate
    budgets = [name for name in plan.BUDGETS if name in done]
    text = environment.get_template("results.md.jinja").render(
        setting=study["setting"],
        note=study.get("note"),
        done=done,
        runs=runs,
        plan=plan,
        budgets=budgets,
        judged=judged,
        mean_gain=mean_gain,
        mean_delivered=mean_delivered,
        has_seeds=all(name in done for name in plan.SEEDS),
        folder=folder.name,
    )
    folder.with_suffix(".md").write_text(text, encoding="utf-8")
    if budgets:
        _plot(folder / "budgets.png", {name: done[name] for name in budgets})


def _plot(path: Path, budgets: dict[str, Any]) -> None:
    from matplotlib.figure import Figure

    figure = Figure((9, 3), layout="constrained")
    for axes, (key, title) in zip(figure.subplots(1, 2), _PLOTTED.items(), strict=True):
        for place, run in enumerate(budgets.values()):
            for shift, (system, colour) in enumerate(_SYSTEMS.items(), -1):
                if figures := run["systems"].get(system):
                    x = place + 0.2 * shift
                    axes.vlines(x, *figures[key]["interval"], colour)
                    label = None if place else system
                    axes.plot(x, figures[key]["value"], "o", color=colour, label=label)
        names = ["\n".join(fill(part, 11) for part in name.split(", ")) for name in budgets]
        axes.set_xticks(range(len(budgets)), names, fontsize="small")
        axes.set(title=f"Test {title}")
    figure.legend(*axes.get_legend_handles_labels(), loc="outside right center", frameon=False)
    figure.savefig(path, dpi=110, metadata={"Software": None})
