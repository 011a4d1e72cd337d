"""A model's front as records, as a notebook's table and as a plot."""

import json
import math
from collections.abc import Sequence
from dataclasses import dataclass
from html import escape
from typing import TYPE_CHECKING

from evolute._inputs import are_numbers
from evolute._native.search import Formula, Model
from evolute._optional import require

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_DIGITS = 4


@dataclass(frozen=True, kw_only=True)
class FrontMember:
    """A formula that is more accurate than every shorter one, or a rival of the recommended one.

    `pandas.DataFrame(model.front_)` makes a table of them.

    Attributes
    ----------
    size : int
        Its operators, variables and constants.
    cost : int
        The same, unless the search was given `costs`. Pass it to `predict`, `sympy`, `latex` or
        `export` as `size=` to use this member of the front.
    loss : float
        The weighted mean loss on the training rows: by default the squared error, or the log loss.
    r2 : float
        The share of the best constant's loss that it explains: McFadden's R2 if there are classes.
    accuracy : float or None
        The weighted share of the training rows that it classifies rightly.
    expected_loss : float or None
        Its loss on rows that were left out of the fit of its constants.
    relative_error : float or None
        Under proportional noise, its typical error on those rows as a share of the prediction.
    recommended : bool
        Whether it is the one that should do best on new data.
    formula : str
        Its text in Python's syntax, with every digit.
    """

    __module__ = "evolute"

    size: int
    cost: int
    loss: float
    r2: float
    accuracy: float | None
    expected_loss: float | None = None
    relative_error: float | None = None
    recommended: bool
    formula: str


def members(model: Model) -> list[FrontMember]:
    return _records(model, model.front())


def rivals(model: Model) -> list[FrontMember]:
    return _records(model, model.rivals())


def _records(model: Model, formulas: Sequence[Formula]) -> list[FrontMember]:
    recommended = model.formula().fields()["formula"]
    return [
        FrontMember(
            size=fields["size"],
            cost=fields["cost"],
            loss=fields["loss"],
            r2=model.r2(fields["loss"]),
            accuracy=fields.get("accuracy"),
            expected_loss=fields["expected_loss"],
            relative_error=fields.get("relative_error"),
            recommended=fields["formula"] == recommended,
            formula=fields["formula"],
        )
        for fields in (formula.fields() for formula in formulas)
    ]


def aliases(model: Model) -> dict[str, str]:
    return {
        each.name: each.column if each.label is None else f"{each.column} == {each.label!r}"
        for each in model.inputs
        if each.name != each.column
    }


def html(model: Model) -> str:
    """The recommended formula, typeset, above tables of the front and of its rivals."""
    tables = _table(model, model.front())
    if model.rivals():
        is_selected = json.loads(model.to_json())["training"].get("is_selected")
        choice = "the search's own choice" if is_selected else "the recommended formula"
        tables += f"<p>The data cannot tell these rivals from {choice}:</p>"
        tables += _table(model, model.rivals())
    verb = "is" if are_numbers(model.inputs) else "comes from"
    read = {at for each in [*model.front(), *model.rivals()] for at in each.reads}
    notes = [
        f"{each.name} {verb} the column “{each.column}”."
        if each.label is None
        else f"{each.name} is 1 where “{each.column}” is “{each.label}”, and else 0."
        for at, each in enumerate(model.inputs)
        if each.name != each.column and (each.label is None or at in read)
    ]
    paragraphs = "".join(f"<p>{escape(note)}</p>" for note in notes + model.remarks())
    # The classes keep MathJax from reading dollar signs in the user's names.
    return (
        f'<div class="tex2jax_ignore mathjax_ignore">{model.formula().mathml(_DIGITS)}'
        f"{tables}{paragraphs}</div>"
    )


def _table(model: Model, formulas: Sequence[Formula]) -> str:
    score = "accuracy" if model.classes else "explained" if model.loss else "R<sup>2</sup>"
    heads = "".join(f"<th>{head}</th>" for head in ["size", _measure(model), score, "expected"])
    rows = [f'<tr>{heads}<th style="text-align: left">formula</th></tr>']
    for member, formula in zip(_records(model, formulas), formulas, strict=True):
        quality = member.r2 if member.accuracy is None else member.accuracy
        text = "<br>".join(escape(part) for part in formula.parts(_DIGITS))
        style = ' style="font-weight: bold"' if member.recommended else ""
        rows.append(
            f"<tr{style}><td>{member.cost}</td><td>{_error(model, member.loss):.4g}</td>"
            f"<td>{quality:z.6f}</td><td>{_left_out(model, member)}</td>"
            f'<td style="text-align: left; font-family: monospace">{text}</td></tr>'
        )
    return f"<table>{''.join(rows)}</table>"


def _left_out(model: Model, member: FrontMember) -> str:
    if member.relative_error is not None:
        return f"{100 * member.relative_error:.3g}%"
    return "" if member.expected_loss is None else f"{_error(model, member.expected_loss):.4g}"


def plot(models: Sequence[Model], ax: "Axes | None") -> "Axes":
    axes: Axes = require("matplotlib.pyplot", "plot()").subplots()[1] if ax is None else ax
    for model in models:
        front = members(model)
        sizes, errors = (
            [member.cost for member in front],
            [_error(model, member.loss) for member in front],
        )
        label = model.target.replace("$", r"\$")
        (line,) = axes.plot(sizes, errors, ".-", drawstyle="steps-post", label=label)
        chosen = next(member for member in front if member.recommended)
        axes.plot(
            chosen.cost, _error(model, chosen.loss), "o", ms=11, mfc="none", color=line.get_color()
        )
    axes.plot([], [], "o", ms=11, mfc="none", color="gray", label="recommended")
    errors = [_error(model, member.loss) for model in models for member in members(model)]
    if min(errors) > 0 and max(errors) > 20 * min(errors):
        axes.set_yscale("log")
    axes.locator_params(axis="x", integer=True)
    axes.set(xlabel="size", ylabel=f"{_measure(models[0])} in training")
    axes.legend()
    return axes


def _measure(model: Model) -> str:
    return "log loss" if model.classes else "loss" if model.loss else "RMSE"


def _error(model: Model, loss: float) -> float:
    return math.sqrt(loss) if _measure(model) == "RMSE" else loss
