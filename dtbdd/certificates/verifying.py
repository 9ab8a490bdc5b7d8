"""Run the checker on a certificate's file and any two models."""

import hashlib
import json
import os
from collections.abc import Callable
from dataclasses import asdict, dataclass
from typing import Any

from dtbdd import files, limits
from dtbdd.certificates import checker
from dtbdd.certificates.checker import SIDES, Json
from dtbdd.errors import InputError
from dtbdd.space.domain import Domain
from dtbdd.trees.model import Model


@dataclass(frozen=True)
class Confirmation:
    """Truthy only if the certificate holds. `claim` then has the lines of what was confirmed."""

    holds: bool
    claim: tuple[str, ...] = ()
    reason: str = ""

    def __bool__(self) -> bool:
        return self.holds

    def to_dict(self) -> dict[str, Any]:
        return asdict(self) | {"claim": list(self.claim)}

    def __str__(self) -> str:
        if self.holds:
            return "\n".join(("the certificate holds", *self.claim))
        return f"the certificate is not confirmed: {self.reason}"


def is_certificate(text: str) -> bool:
    return f'"{checker.KEY}"' in text


def confirm(
    path: files.StrPath, text: str, sources: tuple[Any, Any], read: Callable[[Any], Model], domain: Domain | None
) -> Confirmation:
    """Check `text`, the content of `path`. With a `domain`, the certificate has to cover that too."""
    with files.naming(path):
        limits.check(len(text), checker.MOST_BYTES, "bytes")
    snapshots = [_snapshot(source, read, text) for source in sources]
    try:
        lines = checker.check(text.encode(), snapshots)
    except checker.Refused as error:
        digests = [*map(_digest, snapshots)]
        swapped = digests[0] != digests[1] and digests[::-1] == json.loads(text)["sha256"]
        return Confirmation(False, reason="it is for these two models in the other order" if swapped else str(error))
    except checker.Damaged as error:
        raise InputError(f"{os.fspath(path)}: {error}") from error
    if domain not in (None, Domain()) and not _covers(json.loads(text), [*map(read, sources)], domain):
        return Confirmation(False, reason="it holds, but its scope is not known to contain the domain that was given")
    return Confirmation(True, tuple(lines))


def _digest(snapshot: bytes) -> str:
    return hashlib.sha256(snapshot.replace(b"\r\n", b"\n")).hexdigest()


def _snapshot(source: Any, read: Callable[[Any], Model], text: str) -> bytes:
    """A file that the certificate names is taken as it is, so a later release's way of writing does not matter."""
    if isinstance(source, str | os.PathLike) and os.path.isfile(source):
        data = files.read_bytes(source)
        if data.startswith(b"{") and _digest(data) in text:
            return data
    from dtbdd.formats.native.snapshot import write_json

    return write_json(read(source)).encode()


def _covers(document: Json, models: list[Model], domain: Domain | None) -> bool:
    from dtbdd.certificates.scopes import scope_of
    from dtbdd.trees.routing import cut

    framed = [model.on_frames(getattr(domain, "dtype", None)) for model in models]
    wanted, twins = scope_of(cut(framed, domain, unknowns=True, silence=True)[0]), len(set(document["sha256"])) == 1
    for claim in document["claims"]:
        if claim["frames"] != wanted["frames"] and any(model.on_float32 for model in models):
            return False
        if claim.get("rising") and not (twins and _orders_one_feature(claim)):
            return False
        for side in SIDES:
            stated = {entry[side]: entry for entry in claim["inputs"]}
            for entry in (entry for entry in wanted["inputs"] if entry[side] is not None):
                own = stated[entry[side]]
                apart = twins and None in (own["left"], own["right"])  # One model is given two values here.
                if not (_contains(own, entry) and (apart or all(own[key] == entry[key] for key in SIDES))):
                    return False
    return True


def _orders_one_feature(claim: Json) -> bool:
    """Whether `rising` is between the two sides' values of one feature. Any other order leaves inputs out."""
    low, high = ([claim["inputs"][at][side] for side in SIDES] for at in claim["rising"])
    return None in low and low == high[::-1]


def _contains(stated: Json, wanted: Json) -> bool:
    """True only if one input has all the values of another."""
    if bool(stated.get("by_code")) != bool(wanted.get("by_code")) or (
        wanted.get("missing") and not stated.get("missing")
    ):
        return False
    if "one_hot" in stated:
        return bool(stated["one_hot"] == wanted.get("one_hot"))
    listed, numbers = [0, 1] if "one_hot" in wanted else wanted.get("values", []), stated.get("numbers")
    rest = [value for value in listed if value not in stated.get("values", [])]
    if numbers is None or not all(isinstance(value, int | float) for value in rest):
        return not rest and "numbers" not in wanted
    low, high, lattice = (
        float(numbers["min"]),
        float(numbers["max"]),
        (numbers["type"] == "float32", numbers.get("decimals")),
    )
    if not all(low <= value <= high and checker.floor_number(value, *lattice) == value for value in rest):
        return False
    own = wanted.get("numbers", numbers)
    finer = lattice in (
        (False, None),
        (own["type"] == "float32", None),
        (own["type"] == "float32", own.get("decimals")),
    )
    return finer and low <= float(own["min"]) and float(own["max"]) <= high
