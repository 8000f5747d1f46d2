"""The formulas of the conditional distributions that each half-sweep samples from."""

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QLabel, QSizePolicy

from shapebm.inspection.stepping import WatchedChain
from shapebm.model import Model
from shapebm_app.ui.services.theme import Theme

_SIGMA, _SUM, _MINUS = "\u03c3", "\u03a3", "\u2212"
_FROM_PIXELS = f"{_SUM}<sub>i</sub> W<sub>ij</sub> v<sub>i</sub>"


class ConditionalsLabel(QLabel):
    """The formulas of both halves of a sweep, with the last sampled half highlighted."""

    def __init__(self) -> None:
        super().__init__()
        self.setTextFormat(Qt.TextFormat.RichText)
        self.setAccessibleName("Conditionals")
        self.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)

    def show_chain(self, chain: WatchedChain, theme: Theme) -> None:
        last = None  # the index of the half that was sampled last
        if chain.sweeps:
            last = 1 if chain.draws_hidden_next else 0
        rows = []
        for half, formulas in enumerate(formulas_of(chain.model)):
            style = f"color: {theme.quiet_text}"
            if half == last:
                style = f"color: {theme.text}; background-color: {theme.highlight}"
            rows += [f"<tr><td style='{style}'>{formula}</td></tr>" for formula in formulas]
        note = f"{_SIGMA}(x) = 1 / (1 + e<sup>{_MINUS}x/T</sup>), with T = {chain.temperature:g}"
        if _has_field(chain):
            note += ". Paint or sticks add to x."
        rows.append(f"<tr><td style='color: {theme.quiet_text}'>{note}</td></tr>")
        self.setText(f"<table width='100%' cellspacing='0' cellpadding='1'>{''.join(rows)}</table>")


def formulas_of(model: Model) -> tuple[list[str], list[str]]:
    """The conditionals of the first half of a sweep, and those of the second, as rich text."""
    if model.geometry.top_units:
        unit, layer = "h\u00b9<sub>j</sub>", "h\u00b9"
        first = (
            f"p({unit} = 1 | v, h\u00b2) = {_SIGMA}({_SUM}<sub>i</sub> W\u00b9<sub>ij</sub> "
            f"v<sub>i</sub> + {_SUM}<sub>k</sub> W\u00b2<sub>jk</sub> h\u00b2<sub>k</sub> + "
            "c\u00b9<sub>j</sub>)"
        )
        top = (
            f"p(h\u00b2<sub>k</sub> = 1 | {layer}) = {_SIGMA}({_SUM}<sub>j</sub> "
            f"W\u00b2<sub>jk</sub> {unit} + c\u00b2<sub>k</sub>)"
        )
        return [first], [_pixel_formula(model, "W\u00b9", unit, layer), top]
    unit, layer, selection = "h<sub>j</sub>", "h", ""
    if model.priors:
        unit, layer = "f<sub>j</sub>h<sub>j</sub>", "f, h"
        selection = f" + log(\u03c0<sub>j</sub> / (2 {_MINUS} \u03c0<sub>j</sub>))"
    first = f"p({unit} = 1 | v) = {_SIGMA}({_FROM_PIXELS} + c<sub>j</sub>{selection})"
    return [first], [_pixel_formula(model, "W", unit, layer)]


def _pixel_formula(model: Model, weights: str, unit: str, layer: str) -> str:
    if model.geometry.parts == 1:
        logit = f"{_SUM}<sub>j</sub> {weights}<sub>ij</sub> {unit} + b<sub>i</sub>"
        return f"p(v<sub>i</sub> = 1 | {layer}) = {_SIGMA}({logit})"
    logit = f"{_SUM}<sub>j</sub> {weights}<sub>lij</sub> {unit} + b<sub>li</sub>"
    return f"p(v<sub>i</sub> = l | {layer}) \u221d exp(({logit}) / T)"


def _has_field(chain: WatchedChain) -> bool:
    field = chain.evidence.pixels.field
    return field is not None and bool(field.any())
