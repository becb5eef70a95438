"""Great Expectations' checks on a table of problems.

The frame that it sees holds hashes and flags in place of text, so no document reaches the Data Docs.
"""

import shutil
import tempfile
from collections import defaultdict
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import great_expectations as gx
import pandas as pd
from great_expectations import expectations as expect
from great_expectations.data_context.types.base import ProgressBarsConfig

from recuse.data.rules import ROW_RULES
from recuse.data.splits import document_key, text_key
from recuse.errors import BadInput
from recuse.records import Problem

MAX_REPORTED_ROWS = 5
# The pages load scripts and a logo from other hosts. This stops that, and lays them out without.
_OFFLINE_HEAD = """<head>
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<style>body{font:15px/1.5 system-ui,sans-serif;margin:2em} td,th{padding:.3em .8em;border-bottom:1px solid #ddd;
text-align:left}
.modal,nav,footer,.navigation,.col-lg-2,.collapse,a[data-toggle],img,button,.btn,#ge-cloud-footer{display:none!important}
.text-success::before{content:"passed "} .text-danger::before{content:"FAILED ";color:#b00;font-weight:bold}</style>"""


class Rule(NamedTuple):
    name: str
    expectation: Any
    complaint: Callable[[Problem], str] | str
    """What is wrong with a failing row, or with the table."""


def _true(column: str) -> Any:
    return expect.ExpectColumnValuesToBeInSet(column=column, value_set=[True])


def _unique(column: str) -> Any:
    return expect.ExpectColumnValuesToBeUnique(column=column)


def _row_rules() -> list[Rule]:
    return [
        # Checks on rows pass when there are no rows.
        Rule("not_empty", expect.ExpectTableRowCountToBeBetween(min_value=1), "there are no rows"),
        *(Rule(rule.name, (_unique if rule.unique else _true)(rule.column), rule.complaint) for rule in ROW_RULES),
    ]


def _split_rules(is_labelled: bool) -> list[Rule]:
    advice = "add rows, or change data.heldout_share, data.split_seed or data.max_prompt_tokens"
    return [
        Rule("overlap", _true("document_in_one_split"), lambda _: "its document, or that text, is in both splits"),
        *(
            Rule(
                "split_labels",
                expect.ExpectColumnUniqueValueCountToBeBetween(column=f"{split}_label", min_value=1 + is_labelled),
                f"the {split} split needs rows{' with two different answers' * is_labelled}; {advice}",
            )
            for split in ("train", "heldout")
        ),
    ]


def _frame(problems: Sequence[Problem]) -> pd.DataFrame:
    # Contracts share boilerplate, which gives an answer away only within one task.
    documents = [(document_key(problem), problem.task + text_key(problem)) for problem in problems]
    splits = defaultdict(set)
    for keys, problem in zip(documents, problems, strict=True):
        for key in keys:
            splits[key].add(problem.split)
    return pd.DataFrame(
        {
            **{rule.column: list(map(rule.value, problems)) for rule in ROW_RULES},
            "document_in_one_split": [all(len(splits[key]) == 1 for key in keys) for keys in documents],
            "train_label": [p.label or "open" if p.split == "train" else None for p in problems],
            "heldout_label": [p.label or "open" if p.split == "heldout" else None for p in problems],
        }
    )


def validate(problems: Sequence[Problem], name: str, *, splits: bool = False, docs: Path | None = None) -> None:
    """Raise for every rule that is broken, naming the rows. The Data Docs are written either way."""
    rules = _row_rules() + (_split_rules(all(problem.choices for problem in problems)) if splits else [])
    for index, rule in enumerate(rules):
        rule.expectation.meta = {"rule": index}
    failures: list[str] = []
    reported: set[int] = set()
    for result in sorted(_run(rules, _frame(problems), docs), key=lambda r: r.expectation_config.meta["rule"]):
        rule = rules[result.expectation_config.meta["rule"]]
        if result.success:
            continue
        if isinstance(rule.complaint, str):
            failures.append(f"{name}: rule {rule.name}: {rule.complaint}")
            continue
        assert "unexpected_index_list" in result.result, result.exception_info
        rows = [row for row in result.result["unexpected_index_list"] if row not in reported]
        reported.update(rows)
        for problem in (problems[row] for row in rows[:MAX_REPORTED_ROWS]):
            failures.append(f"{problem.origin}: rule {rule.name}: {rule.complaint(problem)}")
        if len(rows) > MAX_REPORTED_ROWS:
            failures.append(f"and {len(rows) - MAX_REPORTED_ROWS} more rows: rule {rule.name}")
    if failures:
        raise BadInput("\n  ".join(["The data failed validation:", *failures]))


def _run(rules: list[Rule], frame: pd.DataFrame, docs: Path | None) -> list[Any]:
    context = gx.get_context(mode="ephemeral")
    context.variables.progress_bars = ProgressBarsConfig(globally=False)
    asset = context.data_sources.add_pandas("recuse").add_dataframe_asset("problems")
    suite = context.suites.add(gx.ExpectationSuite("problems", [rule.expectation for rule in rules]))
    definition = gx.ValidationDefinition(
        name="problems", data=asset.add_batch_definition_whole_dataframe("all"), suite=suite
    )
    outcome = context.validation_definitions.add(definition).run(
        batch_parameters={"dataframe": frame},
        result_format={"result_format": "COMPLETE", "return_unexpected_index_query": False},
    )
    if docs:
        _write_docs(context, docs)
    return list(outcome.results)


def _write_docs(context: Any, folder: Path) -> None:
    with tempfile.TemporaryDirectory() as built:
        site = {
            "class_name": "SiteBuilder",
            "show_how_to_buttons": False,
            "store_backend": {"class_name": "TupleFilesystemStoreBackend", "base_directory": built},
            "site_index_builder": {"class_name": "DefaultSiteIndexBuilder"},
        }
        context.add_data_docs_site("recuse", site)
        context.build_data_docs(site_names=["recuse"])
        for page in Path(built).rglob("*.html"):
            text = page.read_text(encoding="utf-8")
            page.write_text(text.replace("<head>", _OFFLINE_HEAD, 1), encoding="utf-8")
        # The site's index is drawn by scripts, so it leads straight to the one result.
        (result,) = Path(built).glob("validations/**/*.html")
        redirect = f'<meta http-equiv="refresh" content="0; url={result.relative_to(built).as_posix()}">'
        Path(built, "index.html").write_text(f"<!doctype html>{_OFFLINE_HEAD}{redirect}</head>", encoding="utf-8")
        shutil.copytree(built, folder, dirs_exist_ok=True, ignore=shutil.ignore_patterns("static"))
