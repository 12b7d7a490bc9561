"""The monthly report as a mail."""

from dataclasses import replace

from django.template.loader import render_to_string
from django.urls import reverse

from ciboard.digest.monthly.wording import Cell, sheet
from ciboard.digest.rendering import Letter, inlined
from ciboard.findings.monthly import MonthlyReport
from ciboard.runtime.server import site_url
from ciboard.text import formats

# So that Gmail, which clips at 102 kB, keeps the link to unsubscribe.
_MOST_ROWS = 20


def letter(report: MonthlyReport, unsubscribe_url: str = "") -> Letter:
    whole, url = sheet(report), site_url() + reverse("report", query={"month": f"{report.since:%Y-%m}"})
    grids = [
        replace(grid, rows=grid.rows[:_MOST_ROWS], about=f"{grid.about} The page has all {len(grid.rows):,}.".strip())
        if grid.rows[_MOST_ROWS:]
        else grid
        for grid in whole.grids
    ]
    hours = report.month.usage.gpu_hours
    subject = f"CI in {whole.month}" + (f": {formats.hours(hours)} of GPU time" if hours else "")
    subject += " (incomplete)" * bool(whole.warning)

    lines = [subject, "", whole.headline, *[whole.warning] * bool(whole.warning), url, ""]
    lines += [f"- {label}: {_text(cell)}" for label, cell in whole.figures]
    for grid in grids:
        lines += ["", grid.title, "-" * len(grid.title), *[grid.about] * bool(grid.about)]
        for (_, name), *cells in grid.labelled_rows():
            lines.append(f"- {_text(name)}")
            lines += [f"   {heading}: {_text(cell)}" for heading, cell in cells]
    lines += ["", f"Unsubscribe: {unsubscribe_url}"] * bool(unsubscribe_url)

    context = {"sheet": whole, "grids": grids, "url": url, "site": site_url(), "unsubscribe_url": unsubscribe_url}
    html = render_to_string("digest/mail.html", {"subject": subject, "body": inlined("monthly/mail.html", context)})
    return Letter(subject, "\n".join(lines) + "\n", html)


def _text(cell: Cell) -> str:
    return f"{cell.text} ({cell.note})" if cell.note else cell.text
