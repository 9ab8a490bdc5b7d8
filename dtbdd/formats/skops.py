"""skops files: a zip archive that describes Python objects. Building them imports and runs what the file names."""

from dtbdd import limits
from dtbdd.errors import DependencyError
from dtbdd.formats import pickles
from dtbdd.formats.source import Source


def recognise(source: Source) -> bool:
    return "schema.json" in source.members


def unwrap(source: Source) -> Source:
    limits.check(sum(source.members.values()), limits.UNPACKED_BYTES, "bytes when unpacked")
    return pickles.opened(source, "skops file", _load)


def _load(data: bytes) -> object:
    try:
        import skops.io
    except ImportError as error:
        raise DependencyError("a skops file needs skops: pip install skops") from error
    return skops.io.loads(data, trusted=skops.io.get_untrusted_types(data=data))
