"""What a report was made from, for one that is kept."""

import json
from typing import Any

from dtbdd.report.sections import Item, Items, Place, Section


def record_section(roles: dict[str, str], provenance: dict[str, Any]) -> Section:
    """`roles` has what to call each of the provenance's files."""
    items, short = [], []
    for key, role in (roles | {"data": "Data"}).items():
        file = provenance.get(key)
        if not file or not (file["path"] or file["sha256"]):
            continue
        digest = file["sha256"] or "unknown, as it is no plain file"
        below = [f"SHA-256 {digest}"]
        if "mlmodel_sha256" in file:
            below.append(f"SHA-256 of its MLmodel {file['mlmodel_sha256']}")
        items.append(Item(f"{role}: {file['path'] or ''}", below))
        if file["sha256"]:
            short.append(f"{role.lower()} {digest[:12]}")
    if options := _options_text(provenance.get("options") or {}):
        items.append(Item(f"Options: {options}"))
    made = f"Made by dtbdd {provenance.get('version', '')}"
    brief = Items.of([f"{made}. SHA-256: {', '.join(short)}" if short else made])
    return Section("record", "Record", [Items([*items, Item(made)])], Place.RECORD, brief=[brief])


def _options_text(options: dict[str, Any]) -> str:
    """Those that are set."""
    given = {name: value for name, value in options.items() if value is not False and value not in (None, [], {})}
    return ", ".join(f"{name} = {json.dumps(value, ensure_ascii=False)}" for name, value in given.items())
