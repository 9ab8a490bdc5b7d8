"""Run the named benchmarks and store their tables."""

import argparse
import importlib
import json
from dataclasses import asdict
from pathlib import Path

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("names", nargs="*")
parser.add_argument("--quick", action="store_true")
options = parser.parse_args()
for name in options.names:
    tables = [asdict(table) for table in importlib.import_module(f"benchmarks.{name}").run(options.quick)]
    for table in tables:
        print(table["title"], table["columns"], *table["rows"], *table["findings"], sep="\n")
    if not options.quick:
        folder = Path(__file__).with_name("results")
        folder.mkdir(exist_ok=True)
        (folder / f"{name}.json").write_text(json.dumps({"tables": tables}, indent=1) + "\n")
