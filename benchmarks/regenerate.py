"""Measure again the tables of docs/benchmarks.md: all of them, or those named as arguments."""

import re
import sys
from pathlib import Path

import analyses
import engine
import functions
import main_job
import scale
import variety
from harness import WORK

PAGE = Path(__file__).parents[1] / "docs" / "benchmarks.md"
MODULES = (main_job, variety, scale, engine, functions, analyses)

WORK.mkdir(parents=True, exist_ok=True)
for name in sys.argv[1:] or re.findall(r"<!-- (\w+) -->", PAGE.read_text()):
    measure = next(getattr(module, name) for module in MODULES if hasattr(module, name))
    print(figures := measure(), flush=True)
    before, rest = PAGE.read_text().split(opening := f"<!-- {name} -->\n")
    closing = f"<!-- /{name} -->"
    PAGE.write_text(f"{before}{opening}\n{figures}\n{closing}{rest.split(closing)[1]}")
