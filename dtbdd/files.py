"""Reading and writing files: bounded, atomic, and with errors that name the file."""

import codecs
import contextlib
import io
import os
import stat
import zlib
from collections.abc import Iterable, Iterator

from dtbdd import limits
from dtbdd.errors import Error, InputError, LimitError, UsageError

StrPath = str | os.PathLike[str]


@contextlib.contextmanager
def naming(path: StrPath) -> Iterator[None]:
    """Put the file's name in front of any error raised inside."""
    prefix = f"{os.fspath(path)}: "
    try:
        yield
    except Error as error:
        if not str(error).startswith(prefix):
            error.args = (prefix + str(error),)
        raise
    except OSError as error:
        raise InputError(prefix + (error.strerror or str(error)).lower()) from error


def read_bytes(path: StrPath) -> bytes:
    """The content of a file that is not empty, unpacked if it is gzipped."""
    with naming(path):
        if "\0" in os.fspath(path):
            raise InputError("not a file name")
        with open(path, "rb") as file:
            limits.check(os.fstat(file.fileno()).st_size, limits.FILE_BYTES, "bytes")
            data = _read_at_most(file, limits.FILE_BYTES, "bytes")
        if data.startswith(b"\x1f\x8b"):
            data = _gunzip(data)
        if not data or data.isspace():
            raise InputError("the file is empty")
        return data


def _read_at_most(file: io.BufferedIOBase, limit: int, what: str) -> bytes:
    content = io.BytesIO()
    while chunk := file.read(2**22):
        if content.tell() + len(chunk) > limit:
            raise LimitError(f"the file is past the limit of {limit:,} {what}")
        content.write(chunk)
    return content.getvalue()


def _gunzip(data: bytes) -> bytes:
    import gzip

    try:
        return _read_at_most(gzip.GzipFile(fileobj=io.BytesIO(data)), limits.UNPACKED_BYTES, "bytes when unpacked")
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise InputError(f"damaged gzip data: {error}") from error


def decode(data: bytes) -> str:
    """Text from UTF-8, or from UTF-16 with a byte order mark. Every line ends in a line feed."""
    encoding = "utf-16" if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) else "utf-8-sig"
    try:
        text = data.decode(encoding)
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise InputError(f"line {line}: not UTF-8 text; save the file as UTF-8") from error
    return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text


def read_text(path: StrPath) -> str:
    with naming(path):
        return decode(read_bytes(path))


def check_output(path: StrPath, inputs: Iterable[StrPath] = ()) -> None:
    """Refuse an output that would replace an input or has no folder. Call it before long work."""
    for source in inputs:
        if os.path.exists(path) and os.path.exists(source) and os.path.samefile(path, source):
            raise UsageError(f"{os.fspath(path)}: the output would replace an input; choose another name")
    if os.path.isdir(path):
        raise UsageError(f"{os.fspath(path)}: is a folder; give the output a file name")
    if not os.path.isdir(os.path.dirname(os.path.abspath(path))):
        raise UsageError(f"{os.fspath(path)}: its folder does not exist")


def write(path: StrPath, content: str | bytes, inputs: Iterable[StrPath] = ()) -> None:
    """Write all of `content` or nothing, and never over one of `inputs`."""
    check_output(path, inputs)
    data = content.encode(errors="backslashreplace") if isinstance(content, str) else content
    with naming(path):
        if os.path.exists(path) and not os.path.isfile(path):  # A device or a pipe must not be replaced.
            with open(path, "wb") as device:
                device.write(data)
            return
        target = os.path.realpath(path)
        draft = os.path.join(os.path.dirname(target), f".dtbdd-{os.urandom(6).hex()}.tmp")
        try:
            with open(draft, "xb") as file:
                file.write(data)
                file.flush()
                os.fsync(file.fileno())
            if os.path.exists(target):
                os.chmod(draft, stat.S_IMODE(os.stat(target).st_mode))
            os.replace(draft, target)
        finally:
            with contextlib.suppress(FileNotFoundError):
                os.unlink(draft)
