"""The commands that question a result: stability, compare, test and study."""

from pathlib import Path
from typing import Any

import click

from groupica import layout
from groupica.analysis.options import GroupTestOptions, Sampling, StabilityOptions
from groupica.cli.console import progress_bars, say, show_frame, warn
from groupica.cli.options import PATH, command, declared, given, result_folder


@command
@result_folder
@declared(StabilityOptions)
def stability(out: Path, **options: Any) -> None:
    """Does each component survive other starts, and other participants?"""
    from groupica import followups

    with progress_bars() as progress:
        summary = followups.stability(out, progress=progress, **given(options)).summary
    warn(summary.get("notes", []))
    say(*summary["sentences"], f"Tables and figures: {out / layout.STABILITY}")


@command
@result_folder
@click.argument("other", type=PATH, required=False)
@declared(Sampling)
def compare(out: Path, other: Path | None, **options: Any) -> None:
    """Compare the four methods, or match OUT with OTHER result or maps."""
    from groupica import followups

    with progress_bars() as progress:
        found = followups.compare(out, other, progress=progress, **given(options))
    if other:
        show_frame(found.tables["matches"])
    say(*found.summary["sentences"], f"Tables and figures: {out / found.summary['section']}")


@command
@result_folder
@click.option("--design", type=PATH, required=True, help="A table with a row for each participant.")
@click.option("--effect", required=True, help="The column to test: groups, or a number.")
@declared(GroupTestOptions)
def test(out: Path, design: Path, effect: str, **options: Any) -> None:
    """Test a group difference or a trend, by permutation."""
    from groupica import followups

    with progress_bars() as progress:
        found = followups.group_test(out, design, effect, progress=progress, **given(options))
    warn(found.summary["notes"])
    say(*found.summary["readings"], *found.summary["sentences"])
    if len(found.tables["clusters"]):
        show_frame(found.tables["clusters"].head(10))
    say(f"Tables and maps: {out / found.summary['section']}")


@command
@click.option("--out", type=PATH, default="groupica_study", show_default=True, help="Folder.")
@click.option("--quick", is_flag=True, help="Fewer samples, simulations and starts.")
@declared(Sampling)
def study(out: Path, quick: bool, **options: Any) -> None:
    """Repeat the simulation study of Risk et al. (2014)."""
    from groupica import followups

    with progress_bars() as progress:
        tables = followups.study(out, quick=quick, progress=progress, **given(options)).tables
    for title, name in (("Sources from the 18 laws", "accuracy"), ("Logistic sources", "logistic")):
        say(f"\n{title}: mean MD to the truth")
        show_frame(tables[name])
    say(f"\nTables and figures: {out}")


COMMANDS = (stability, compare, test, study)
