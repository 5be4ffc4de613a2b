"""Doing a study: restore, pull, run what is missing, analyse, report."""

import logging
import os
import time
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import pandas as pd

from openmeta.analysis.catalogue import analyze, find_analysis
from openmeta.analysis.scope import StandIns
from openmeta.errors import InputError, ServerError
from openmeta.exchange.client import Client
from openmeta.exchange.mirror import pull_runs
from openmeta.exchange.pull import ensure_available
from openmeta.experiments import cells
from openmeta.experiments.derived import derive, derived_name
from openmeta.flows.resolve import Flow
from openmeta.lookup.flows import flow_names, named_flows
from openmeta.runner.run import RunOptions
from openmeta.store.aliases import USER
from openmeta.store.pulled import describe_missing
from openmeta.store.runs import RunQuery
from openmeta.store.store import Store
from openmeta.study.file import Experiment, Question, Study, located, study_folders
from openmeta.study.report import Report, Section, check_report, write_report
from openmeta.study.reuse import Reuse
from openmeta.study.saved import SavedResults, named_by
from openmeta.study.validation import check_names

logger = logging.getLogger(__name__)
_SECONDS_BETWEEN_SAVES = 20
_MOST_SHARE_FOR_SAVING = 0.03  # of the time: each save writes the whole table


@dataclass
class StudyRunner:
    """`suite` stands in for the study's own tasks, and for the runs that it would pull; `where` narrows them."""

    store: Store
    client: Client
    study: Study
    suite: int | str | None = None
    where: str | None = None
    out: Path | None = None
    pdf: bool = False
    force: bool = False

    def __post_init__(self) -> None:
        path = self.study.path
        stem = "" if path.stem == "study" else f"{path.stem}."
        is_ours_to_write = os.access(path.parent, os.W_OK) and not path.is_relative_to(study_folders()[-1])
        self._home = self.out or (path.parent if is_ours_to_write else Path(path.resolve().parent.name))
        self._report_folder = self.out or (self._home / f"{stem}report" if stem else self._home)
        self._saved = SavedResults(self.store, path.parent, self._home, stem)
        self._next_save = time.monotonic() + _SECONDS_BETWEEN_SAVES
        self._sources: dict[int, tuple[int, Experiment]] = {}  # of derived tasks that were restored without data
        self._underivable: set[int] = set()  # derived tasks whose source the server failed to give

    def missing(self, retry_failed: bool = False) -> pd.DataFrame:
        """The cells that `run` would run. It restores saved results, and pulls no more than descriptions."""
        designs = self._designs(data=False)
        if not self.study.pulls:  # Its pulls would bring names that are not known yet.
            check_names(self.store, self.study)
        return cells.preview(self.store, self._own_cells(designs), retry_failed)

    def local_runs(self) -> list[int]:
        """The local runs in the study's cells. Like `missing`, it runs nothing and pulls no data."""
        return cells.stored_runs(self.store, self._designs(data=False))

    def run(self, options: RunOptions) -> Path:
        """Returns the path of the HTML report."""
        study, store = self.study, self.store
        check_report(study, self._report_folder, self.pdf, self.force)
        options = replace(options, timeout=options.timeout or study.timeout, memory=options.memory or study.memory)
        pulls = [pull_runs(store, self.client, **pull) for pull in (() if self.suite else study.pulls)]
        pulled = [each for pull in pulls for each in pull.run_ids]
        gaps = [f"Some pulled runs are missing: {pull.problems[0]}." for pull in pulls if pull.problems]
        designs = self._designs(data=True)
        check_names(store, study)
        if self._fetch_data(self._own_cells(designs), options.retry_failed):
            designs = self._designs(data=True)  # Saved runs go by hashes, which come with the data.
        try:
            self._saved.note_runs(cells.stored_runs(store, designs), study.saved_measures)
            run_ids = cells.complete(store, self.client, self._own_cells(designs), options, self._save_now_and_then)
            designs = self._designs(data=True)  # Data may have arrived, with qualities and new ids.
        finally:
            self._saved.write()
        task_ids = [task_id for task_ids, _ in designs for task_id in task_ids]
        task_ids += store.tasks.meeting(store.results(RunQuery(runs=pulled))["task_id"].tolist(), self.where)
        names = [store.tasks.name(task_id) for task_id in dict.fromkeys(task_ids)]
        setups = list(dict.fromkeys(flow.setup.expression for _, flows in designs for flow in flows))
        reuse = self._reuse(designs)
        if (missing := self.client.missing_tasks) and not (run_ids or reuse.run_ids or pulled):
            raise ServerError(describe_missing(missing))
        reused = reuse.table()
        ran = pd.concat([each[["flow", "setup"]] for each in (store.results(RunQuery(runs=run_ids)), reused)])
        defaults = {flow.setup.expression for _, flows in designs for flow in flows if flow.setup.is_default}
        ran["is_default"] = ran["setup"].isin(defaults)
        stand_ins = reuse.stand_ins() if len(reused) else None
        sections = [self._answer(question, names, setups, ran, stand_ins) for question in study.questions]
        used = {run_id for section in sections if section.result for run_id in section.result.run_ids}
        cautions = self._cautions(len(names), len(cells.missing_cells(store, reuse.rest(designs)))) + gaps
        report = Report(
            title=study.title,
            description=study.description,
            answer="" if cautions else study.answer,  # It was written of other results.
            lead=next((place for place, each in enumerate(study.questions) if each.is_lead), 0),
            cautions=cautions,
            facts=self._facts(len(reused)),
            sections=sections,
            runs=store.results(RunQuery(runs=sorted({*run_ids, *reuse.run_ids, *used}))),
            reused=reused.drop(columns="flow") if len(reused) else None,
            findings=study.findings,
            differences=study.differences,
        )
        path = write_report(report, self._report_folder, self.pdf, self.force)
        if unanswered := [section for section in sections if section.result is None]:
            raise InputError(f"{path} lacks {len(unanswered)} of its analyses: {unanswered[0].problem}")
        if gaps:
            raise ServerError(f"{path} is partial, and the same command fetches the rest. {gaps[0]}")
        return path

    def _reuse(self, designs: cells.Designs) -> Reuse:
        return Reuse(self.store, designs if self.study.reuse_pulled else ())

    def _own_cells(self, designs: cells.Designs) -> cells.Designs:
        return self._reuse(designs).rest(designs)

    def _designs(self, data: bool) -> list[tuple[list[int], tuple[Flow, ...]]]:
        main = self.study.main if self.suite is None else replace(self.study.main, tasks=(), suite=self.suite)
        has_tasks = bool(main.tasks) or main.suite is not None
        common = self._named_tasks(main, data) if has_tasks else []
        designs = []
        for number, experiment in enumerate([main, *self.study.experiments]):
            if experiment is not main and self.suite is None and (experiment.tasks or experiment.suite is not None):
                task_ids = self._named_tasks(experiment, data)
            elif experiment.flows and not has_tasks:
                raise InputError(f"{self.study.path} has flows but no tasks; give it tasks or a suite, or use --suite")
            else:
                with located(f"{self.study.path}: {f'experiments[{number}]: ' if number else ''}where"):
                    task_ids = self.store.tasks.meeting(common, experiment.where)
            if experiment.procedure or experiment.max_rows:
                derived = (self._derived(task_id, experiment) for task_id in task_ids)
                task_ids = [each for each in derived if each and each not in self._underivable]
                self._note_tasks(task_ids)
            designs.append((task_ids, experiment.flows))
        designs = cells.warm_started(self.store, designs, keep=data)
        if restored := sum(self._saved.restore_runs(*design) for design in designs):
            logger.info("restored %s run(s) from the results saved with the study", f"{restored:,}")
        return designs

    def _named_tasks(self, experiment: Experiment, data: bool) -> list[int]:
        server, suite = self.client.name, experiment.suite
        for name in experiment.tasks:
            self._saved.restore_task(named_by(server, name), name)
        if suite is not None:
            self._saved.restore_suite(named_by(server, suite), suite)
        needs_data = data and not self.study.reuse_pulled and bool(experiment.flows or self.study.experiments)
        where = " and ".join(f"({each})" for each in (experiment.where, self.where) if each)
        task_ids = cells.find_tasks(
            self.store, self.client, experiment.tasks, suite, where, needs_data, are_typed=False
        )
        self._note_tasks(task_ids)
        # Only tasks with data are saved, so a suite restored from these would lack the others for good.
        if suite is not None and not self.client.missing_tasks:
            self._saved.note_tasks(self.store.tasks.suite(suite, server), (named_by(server, suite), str(suite)))
        return task_ids

    def _derived(self, task_id: int, experiment: Experiment) -> int | None:
        name = derived_name(self.store.tasks.name(task_id), experiment.procedure, experiment.max_rows)
        has_source = self.store.tasks.has_data(task_id)
        if not has_source:  # Otherwise the name belongs to what this data gives, whatever was saved under it.
            self._saved.restore_task(USER, name)
        known = self.store.aliases.find(USER, "task", name)
        if known and self.store.tasks.has_data(known):
            return known
        if known and not has_source:
            self._sources[known] = task_id, experiment
            return known
        return self._derive(task_id, experiment)

    def _derive(self, task_id: int, experiment: Experiment) -> int | None:
        source = ensure_available(self.store, self.client, [task_id]).get(task_id)
        return source and derive(self.store, source, experiment.procedure, experiment.max_rows)

    def _fetch_data(self, designs: cells.Designs, retry_failed: bool) -> bool:
        """Pull or derive the data that the missing cells lack, and say whether there was any."""
        needed = dict.fromkeys(cell.task_id for cell in cells.missing_cells(self.store, designs, retry_failed))
        lacking = [task_id for task_id in needed if not self.store.tasks.has_data(task_id)]
        ensure_available(self.store, self.client, [each for each in lacking if each not in self._sources])
        derived = [each for each in lacking if each in self._sources]
        self._underivable |= {each for each in derived if not self._derive(*self._sources[each])}
        return bool(lacking)

    def _note_tasks(self, task_ids: list[int]) -> None:
        self.store.qualities.compute_groups(task_ids, self.study.qualities)
        self._saved.note_tasks(task_ids)

    def _save_now_and_then(self, run_id: int) -> None:
        self._saved.note_runs([run_id], self.study.saved_measures)
        if (started := time.monotonic()) > self._next_save:
            self._saved.write()
            ended = time.monotonic()
            self._next_save = ended + max(_SECONDS_BETWEEN_SAVES, (ended - started) / _MOST_SHARE_FOR_SAVING)

    def _answer(
        self, question: Question, tasks: list[str], setups: list[str], ran: pd.DataFrame, stand_ins: StandIns | None
    ) -> Section:
        """An analysis is about the study's tasks and flows, unless it names others."""
        analysis = find_analysis(question.name)
        accepted = analysis.options
        options: dict[str, Any] = dict(question.options)
        if "tasks" in accepted and tasks and not {"tasks", "suite"} & options.keys():
            options["tasks"] = tasks
        if "flows" in accepted and setups and "flows" not in options:
            named = [flow.setup.expression for flow in self.study.main.flows]
            options["flows"] = _names_for(ran, named, options.get("pick")) if analysis.by_flow else setups
        options |= named_flows(options)
        logger.info("analysing: %s", " ".join([question.name, *question.arguments]))
        try:
            result = analyze(self.store, question.name, *flow_names(question.arguments), stand_ins=stand_ins, **options)
        except InputError as error:
            return Section(question.name, question.title or question.name, question.comment, None, str(error))
        return Section(question.name, question.title or result.title, question.comment, result, "", question.has_table)

    def _cautions(self, tasks: int, missing: int) -> list[str]:
        study, facts = self.study, []
        if self.suite is not None:
            replaced = f"the {len(study.main.tasks)} tasks" if study.main.tasks else "the tasks"
            facts.append(
                f"These results are from {tasks} tasks of the suite {str(self.suite)!r} in the cache (--suite), "
                f"in place of {replaced} that the study file names."
            )
        if self.where:
            facts.append(f"Only tasks that meet the condition {self.where} were used (--where).")
        if self.client.missing_tasks:
            facts.append(f"{describe_missing(self.client.missing_tasks)}.")
        if missing:
            facts.append(f"The study is incomplete: {missing:,} of its cells have not been run.")
        return facts

    def _facts(self, reused: int) -> list[str]:
        facts = [f"Profile: {self.study.profile}."] * bool(self.study.profile)
        if self.study.note:
            facts.append(self.study.note.strip())
        if reused:
            facts.append(f"Pulled runs fill {reused:,} of the study's cells, under our names; the end lists them.")
        return facts


def _names_for(runs: pd.DataFrame, named: list[str], pick: str | None) -> list[str]:
    """A flow's own name means its defaults, or under `pick` all its settings. Where that would mislead, its setups."""
    names = []
    for flow, own in runs.drop_duplicates("setup").groupby("flow"):
        chosen = own["setup"][own["setup"].isin(named)].tolist()
        if len(own) > 1 and pick not in (None, "default"):
            names.append(str(flow))
        elif len(chosen) > 1:
            names += chosen
        elif len(own) > 1 and own["is_default"].any():
            names.append(str(flow))
        else:
            names += own["setup"].tolist()
    return names
