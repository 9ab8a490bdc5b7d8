"""Services of higher layers that lower ones need. `dtbdd/__init__.py` registers them, and each loads on first use."""

import pkgutil
from typing import Any

REGISTERED: dict[str, str] = {}  # A service's name, and its function as module:name.


def call(service: str, *arguments: Any) -> Any:
    return pkgutil.resolve_name(REGISTERED[service])(*arguments)
