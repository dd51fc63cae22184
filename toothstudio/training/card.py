"""A run's model card and loss curves. They name no patient and no folder."""

import csv
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path

import numpy as np
import torch

from toothstudio.devices import has_bfloat16
from toothstudio.training.loop import History
from toothstudio.training.patients import Patients
from toothstudio.training.recipe import Figures, Plan, Recipe
from toothstudio.weights import model_hash, model_path

_CURVE_POINTS = 20


@dataclass(frozen=True)
class Outcome:
    plan: Plan
    recipe: Recipe
    taught: Patients
    held: Patients
    passed_over: int
    history: History
    device: torch.device
    before: Figures
    after: Figures

    @property
    def better(self) -> bool:
        old, new = (figures[self.recipe.headline] for figures in (self.before, self.after))
        return (
            old is not None and new is not None and (new < old if self.recipe.lower_is_better else new > old)
        )

    @property
    def verdict(self) -> str:
        name, count = self.recipe.headline, len(self.held)
        whom = _some(count, "held-out patient") if count else "held-out simulated patients"
        change = f"on {whom}: {name} went from {_cell(self.before[name])} to {_cell(self.after[name])}."
        return f"Better {change}" if self.better else f"Not better {change} Keep to the old model."


def write_card(outcome: Outcome, folder: Path) -> list[Path]:
    """`folder` holds the new weights."""
    plan, history, device = outcome.plan, outcome.history, outcome.device
    card, table, curves = (folder / f"{plan.model}{end}" for end in (".md", "-losses.csv", "-losses.png"))
    start = "Random weights"
    if plan.start:
        bundled = plan.start == model_path(plan.model)
        start = (
            "The bundled weights" if bundled else "Other weights, which may have met the held-out patients"
        )
    rows = {
        "Weights": f"SHA-256 {model_hash(plan.model, folder)}; ToothStudio {version('toothstudio')}",
        "Start": start,
        "Your data": outcome.taught
        and f"Learned from {_count(outcome.taught)}. Held out {_count(outcome.held)}.",
        "Passed over": outcome.passed_over and f"{outcome.passed_over}, without labels or not usable",
        "Credit": plan.credit
        and f"`{' '.join(plan.credit.replace('`', chr(39)).replace('|', '/').split())}`",
        "Simulation": plan.simulated and f"{plan.simulated:.0%} of what it saw. {outcome.recipe.simulation}",
        "Command": f"`{_command(plan, len(history.losses))}`",
        "Trained on": f"{_hardware(device)}, for {history.seconds / 60:.1f} minutes",
    }
    lines = [
        *(f"# {plan.model}", "", outcome.verdict, "", "| Item | Detail |", "| --- | --- |"),
        *(f"| {name} | {text} |" for name, text in rows.items() if text),
        *("", "| Held-out score | Before | After |", "| --- | --- | --- |"),
        *(
            f"| {name} | {_cell(old)} | {_cell(outcome.after[name])} |"
            for name, old in outcome.before.items()
        ),
        *("", f"![Losses]({curves.name})", ""),
        "A few patients give only a rough score. ToothStudio is not a certified medical device.",
    ]
    card.write_text("\n".join(lines) + "\n", encoding="utf-8")
    names = list(dict.fromkeys(name for terms in history.losses for name in terms))
    with table.open("w", encoding="ascii", newline="") as file:
        writer = csv.DictWriter(file, ["step", *names])
        writer.writeheader()
        writer.writerows({"step": step} | terms for step, terms in enumerate(history.losses, 1))
    _draw_curves(history, names, curves)
    return [card, table, curves]


def _cell(value: float | None) -> str:
    return "none" if value is None else f"{value:.3f}" if isinstance(value, float) else str(value)


def _hardware(device: torch.device) -> str:
    name = torch.cuda.get_device_name(device) if device.type == "cuda" else device.type.upper()
    return f"{name} in {'bfloat16' if has_bfloat16(device) else 'float32'}"


def _count(patients: Patients) -> str:
    return f"{_some(sum(map(len, patients)), 'scan')} of {_some(len(patients), 'patient')}"


def _some(count: int, noun: str) -> str:
    return f"{count} {noun}{'s' * (count != 1)}"


def _command(plan: Plan, steps: int) -> str:
    words = [f"toothstudio train {plan.model} -o MODELS --steps {steps}"]
    if plan.data:
        words.append(f"--data FOLDER --simulated {plan.simulated:g}" + " --from-scratch" * (not plan.start))
    if plan.start:
        words.append(f"--start {'bundled' if plan.start == model_path(plan.model) else 'WEIGHTS'}")
    return " ".join(words) + " --no-curvature" * (not plan.curvature)


def _draw_curves(history: History, names: list[str], path: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(3 * min(len(names), 4), 2.4 * -(-len(names) // 4)), layout="constrained")
    for number, name in enumerate(names, 1):
        rows = np.array(
            [(step, terms[name]) for step, terms in enumerate(history.losses, 1) if name in terms]
        )
        means = np.array([part.mean(0) for part in np.array_split(rows, min(len(rows), _CURVE_POINTS))])
        axes = figure.add_subplot(-(-len(names) // 4), min(len(names), 4), number, title=name, xlabel="step")
        axes.plot(*means.T, marker="." * (len(means) == 1))
    figure.savefig(path, dpi=90)
