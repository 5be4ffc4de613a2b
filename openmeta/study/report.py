"""A study's report: one self-contained HTML file, and a Markdown page with its figures and tables beside it."""

import json
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path

import jinja2
import pandas as pd

from openmeta._version import __version__
from openmeta.analysis.result import Result
from openmeta.analysis.tables import format_table, html_prose, id_ranges, markdown_text, printable
from openmeta.store.outputs import Outputs, is_our_pdf, written_together
from openmeta.study.file import Finding, Study
from openmeta.study.schema import DifferenceTable

_ROWS_SHOWN = 30
_PAGES = ("report.md", "report.html")
_LAST_WORDS = b"(report.html) has each analysis's SQL and run ids."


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
    answer: str  # If it is empty, the summary of the section at `lead` opens the report.
    lead: int
    cautions: Sequence[str]  # what a reader must know before the results
    facts: Sequence[str]  # how it was done
    sections: Sequence[Section]
    runs: pd.DataFrame  # their rows of `results`
    findings: Sequence[Finding] = ()
    differences: Sequence[DifferenceTable] = ()
    reused: pd.DataFrame | None = None  # the cells that pulled runs fill


def check_report(study: Study, folder: Path, pdf: bool = False, force: bool = False) -> None:
    """Refuse now what `write_report` would refuse once the study has run."""
    names = [*_PAGES, *_table_files("findings") * bool(study.findings)]
    for stem, question in zip(_stems(each.name for each in study.questions), study.questions, strict=True):
        names += [f"figures/{stem}.svg", *[f"figures/{stem}.pdf"] * pdf, *_table_files(stem) * question.has_table]
    report_outputs(folder, force).check(names)


def write_report(report: Report, folder: Path, pdf: bool = False, force: bool = False) -> Path:
    """Write a report in the place of the last one, and return the path of its HTML file.

    With `pdf`, each figure is also written as a PDF file. Files of the user's are replaced only with `force`.
    """
    outputs = report_outputs(folder, force)
    earlier = outputs.own()
    stems = _stems(section.analysis for section in report.sections)
    figures = [section.result.svg() if section.result else "" for section in report.sections]
    findings = pd.DataFrame(map(asdict, report.findings))
    files, tables = {}, {}
    if report.findings:
        tables["findings"] = format_table(findings, "csv"), format_table(findings, "latex")
    for stem, section, figure in zip(stems, report.sections, figures, strict=True):
        if section.result:
            files[f"figures/{stem}.svg"] = figure.encode()
            if section.has_table:
                tables[stem] = format_table(section.result.table, "csv"), section.result.formatted("latex")
            if pdf or f"figures/{stem}.pdf" in earlier:  # A paper may include it, and must not show an old one.
                files[f"figures/{stem}.pdf"] = section.result.pdf()
    for stem, texts in tables.items():
        files |= {name: f"{text}\n".encode() for name, text in zip(_table_files(stem), texts, strict=True)}
    context = {
        "report": report,
        "findings": findings,
        "differences": pd.DataFrame(report.differences, columns=list(DifferenceTable.__annotations__)),
        "sections": (parts := list(zip(stems, report.sections, figures, strict=True))),
        "lead": next((part for part in parts[report.lead :][:1] if part[1].result), None),
        "provenance": _provenance(report.runs),
        "failures": report.runs.loc[report.runs["status"] != "ok", ["task", "setup", "status", "reason"]],
        "versions": _versions(report.runs),
        "version": __version__,
        "rows_shown": _ROWS_SHOWN,
    }
    files |= {name: _templates().get_template(name).render(context).encode() for name in _PAGES}
    outputs.write(files, prune=("figures/", "tables/"))
    return folder / "report.html"


def report_outputs(folder: Path, force: bool) -> Outputs:
    return Outputs(folder, force, partial(_unrecorded_report, folder), _PAGES)


def _stems(analyses: Iterable[str]) -> list[str]:
    return [f"{number:02}-{name}" for number, name in enumerate(analyses, 1)]


def _table_files(stem: str) -> list[str]:
    return [f"tables/{stem}.csv", f"tables/{stem}.tex"]


def _unrecorded_report(folder: Path) -> list[str]:
    """Return the files of a report that has no record: those that its pages show, where nothing shows an edit."""

    def read(name: str) -> bytes:
        return (folder / name).read_bytes().replace(b"\r\n", b"\n").strip() if (folder / name).is_file() else b""

    markdown, page = map(read, _PAGES)
    if not (markdown.endswith(_LAST_WORDS) and b"<p>Written by openmeta " in page and page.endswith(b"</html>")):
        return []
    text = markdown.decode(errors="replace")
    names = re.findall(r"\((tables/\d+-[\w-]+\.\w+)\)", text) + _table_files("findings") * ("\n## Findings\n" in text)
    for stem in re.findall(r"\((figures/\d+-[\w-]+)\.svg\)", text):
        names += [f"{stem}.svg"] * (read(f"{stem}.svg") in page) + [f"{stem}.pdf"] * is_our_pdf(folder / f"{stem}.pdf")
    return written_together(folder, names, _PAGES)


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
        "prose": html_prose,
        "marked": _markdown_prose,
        "ranges": id_ranges,
        "paragraphs": _paragraphs,
        "fenced": _fenced,
    }
    return environment


def _markdown_prose(text: str) -> str:
    """Return it as text, but for what stands between backticks, which stays code."""
    parts = re.split("(`[^`]+`)", printable(text))
    return "".join(part if place % 2 else markdown_text(part) for place, part in enumerate(parts))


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
