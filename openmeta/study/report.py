"""A study's report: one self-contained HTML file, and a Markdown page with its figures and tables beside it."""

import json
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

import jinja2
import pandas as pd

from openmeta._version import __version__
from openmeta.analysis.result import Result
from openmeta.analysis.tables import format_table, id_ranges, markdown_text
from openmeta.store.files import replacing
from openmeta.study.file import Finding

_ROWS_SHOWN = 30


@dataclass(frozen=True)
class Section:
    analysis: str
    title: str
    comment: str | None
    result: Result | None
    problem: str = ""  # why there is no result
    has_table: bool = True


@dataclass(frozen=True)
class Report:
    title: str
    description: str
    facts: Sequence[str]  # what a reader must know before the results
    sections: Sequence[Section]
    runs: pd.DataFrame  # their rows of `results`
    findings: Sequence[Finding] = ()
    reused: pd.DataFrame | None = None  # the cells that pulled runs fill


def write_report(report: Report, folder: Path, pdf: bool = False) -> Path:
    """Returns the path of the HTML file. With `pdf`, each figure is also written as a PDF file."""
    stems = [f"{number:02}-{section.analysis}" for number, section in enumerate(report.sections, 1)]
    figures = [section.result.svg() if section.result else "" for section in report.sections]
    files = {}
    for stem, section, figure in zip(stems, report.sections, figures, strict=True):
        if section.result:
            files[f"figures/{stem}.svg"] = figure
            if section.has_table:
                files[f"tables/{stem}.csv"] = format_table(section.result.table, "csv") + "\n"
                files[f"tables/{stem}.tex"] = format_table(section.result.table, "latex") + "\n"
            if pdf:
                with replacing(folder / f"figures/{stem}.pdf") as aside:
                    aside.write_bytes(section.result.pdf())
    findings = pd.DataFrame(map(asdict, report.findings))
    if report.findings:
        files["tables/findings.csv"] = format_table(findings, "csv") + "\n"
        files["tables/findings.tex"] = format_table(findings, "latex") + "\n"
    context = {
        "report": report,
        "findings": findings,
        "sections": list(zip(stems, report.sections, figures, strict=True)),
        "provenance": _provenance(report.runs),
        "failures": report.runs.loc[report.runs["status"] != "ok", ["task", "setup", "status", "reason"]],
        "versions": _versions(report.runs),
        "version": __version__,
        "rows_shown": _ROWS_SHOWN,
    }
    for name in ("report.md", "report.html"):
        files[name] = _templates().get_template(name).render(context)
    _remove_outdated(folder, stems)
    for name, text in files.items():
        with replacing(folder / name) as aside:
            aside.write_text(text, encoding="utf-8", newline="\n")
    return folder / "report.html"


def _remove_outdated(folder: Path, stems: Sequence[str]) -> None:
    """The figures and tables that the last report showed and this one has not. Other files are the user's."""
    page = folder / "report.md"
    earlier = page.read_text(encoding="utf-8", errors="replace") if page.is_file() else ""
    for stem in set(re.findall(r"\(figures/(\d+-[\w-]+)\.svg\)", earlier)).difference(stems):
        for name in (f"figures/{stem}.svg", f"figures/{stem}.pdf", f"tables/{stem}.csv", f"tables/{stem}.tex"):
            (folder / name).unlink(missing_ok=True)


def _templates() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("openmeta.study"),
        autoescape=jinja2.select_autoescape(["html"]),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters |= {
        "table": format_table,
        "text": markdown_text,
        "ranges": id_ranges,
        "paragraphs": _paragraphs,
        "fenced": _fenced,
    }
    return environment


def _paragraphs(text: str | None) -> list[str]:
    return [" ".join(paragraph.split()) for paragraph in re.split(r"\n\s*\n", text or "") if paragraph.strip()]


def _fenced(text: str, language: str = "") -> str:
    fence = "`" * max([3, *(len(ticks) + 1 for ticks in re.findall("`+", text))])
    return f"{fence}{language}\n{text.strip()}\n{fence}"


def _provenance(runs: pd.DataFrame) -> pd.DataFrame:
    groups = runs.astype({"cpu_seconds": float}).groupby(["flow", "flow_version", "origin", "protocol"], as_index=False)
    return groups.agg(
        setups=("setup_id", "nunique"),
        tasks=("task_id", "nunique"),
        runs=("run_id", "size"),
        cpu_seconds=("cpu_seconds", lambda seconds: seconds.sum(min_count=1)),
    ).dropna(axis="columns", how="all")


def _versions(runs: pd.DataFrame) -> str:
    found = defaultdict(set)
    for text in runs["versions"].dropna().unique():
        for name, version in json.loads(text).items():
            found[name].add(version)
    return ", ".join(f"{name} {' and '.join(sorted(versions))}" for name, versions in found.items())
