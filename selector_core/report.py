"""The outcome of selection: every kernel's answer, and why the winner won."""

import html
import math
from dataclasses import dataclass, field

from .device_info import DeviceInfo
from .kernel import Variant
from .params import Params
from .plan import Plan


@dataclass(frozen=True)
class Candidate:
    name: str
    accepted: bool
    reason: str  # why it was chosen, passed over or refused
    seconds: float = math.inf  # estimated, with its helpers
    variant: Variant = field(default_factory=dict)
    plan: Plan = field(default_factory=lambda: Plan([]), repr=False, compare=False)
    helpers: tuple[str, ...] = ()  # the kernels of its delegated steps, such as reorders
    packed_bytes: int = 0  # of its packed weights
    error: Exception | None = None  # set if the plugin is broken

    @property
    def label(self) -> str:
        return " + ".join([self.name, *self.helpers])

    @property
    def settings(self) -> str:
        return " ".join(f"{name}={value}" for name, value in self.variant.items())


@dataclass(frozen=True, repr=False)
class Report:
    params: Params
    device: DeviceInfo
    chosen: str | None
    candidates: tuple[Candidate, ...]  # the chosen one, the other accepted ones by cost, then the refusals
    forced: tuple[str, ...] = ()

    COLUMNS = ("kernel", "verdict", "estimate", "reason")

    @property
    def winner(self) -> Candidate:
        """The chosen candidate. Without one this raises: a forced plugin's own error, or the refusals."""
        if self.chosen is not None:
            return self.candidates[0]
        for name in self.forced:
            # A plugin that was refused a name comes after the name's owner.
            if error := next(candidate.error for candidate in self.candidates if candidate.name == name):
                raise error
        raise UnsupportedError(self)

    def rows(self) -> list[tuple[str, str, str, str]]:
        """A row of `COLUMNS` for each candidate."""
        return [
            (
                candidate.label,
                "refused" if not candidate.accepted else "chosen" if candidate.name == self.chosen else "accepted",
                format_seconds(candidate.seconds) if math.isfinite(candidate.seconds) else "",
                candidate.reason.partition("\n")[0],
            )
            for candidate in self.candidates
        ]

    def __repr__(self) -> str:
        rows = [self.COLUMNS, *self.rows()]
        widths = [max(len(row[column]) for row in rows) for column in range(3)]
        lines = ["  {0:<{4}}  {1:<{5}}  {2:>{6}}  {3}".format(*row, *widths) for row in rows]
        return "\n".join([f"{self.params} on {self.device.name}", *lines])

    def _repr_html_(self) -> str:
        def row(tag: str, cells: tuple[str, ...]) -> str:
            return "<tr>" + "".join(f'<{tag} style="text-align:left">{html.escape(c)}</{tag}>' for c in cells) + "</tr>"

        title = f"<p><code>{html.escape(str(self.params))}</code> on {html.escape(self.device.name)}</p>"
        return f"{title}<table>{row('th', self.COLUMNS)}{''.join(row('td', cells) for cells in self.rows())}</table>"


class UnsupportedError(ValueError):
    """No kernel, or no forced kernel, accepts a problem. The message lists each one and what it lacks."""

    def __init__(self, report: Report) -> None:
        super().__init__(report)
        self.report = report

    def __str__(self) -> str:
        report = self.report
        asked = [candidate for candidate in report.candidates if not report.forced or candidate.name in report.forced]
        subject = "the forced kernel cannot" if report.forced else "no kernel can"
        reasons = [f"  {candidate.name}: {candidate.reason}" for candidate in asked]
        return "\n".join([f"{subject} run {report.params} on {report.device.name}:", *reasons])


def format_seconds(seconds: float) -> str:
    scale, unit = (1, "s") if seconds >= 1 else (1e3, "ms") if seconds >= 1e-3 else (1e6, "us")
    return f"{seconds * scale:.{2 if seconds * scale < 10 else 1 if seconds * scale < 100 else 0}f} {unit}"
