"""Reading and writing files: bounded, atomic, and with errors that name the file."""

import contextlib
import io
import json
import os
import stat
from collections.abc import Callable, Iterable, Iterator

from dtbdd import limits
from dtbdd.errors import Error, InputError, LimitError, UsageError

StrPath = str | os.PathLike[str]

_KEPT_UNCOUNTED = 2**28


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
            data = read_at_most(file, limits.FILE_BYTES)
        if data.startswith(b"\x1f\x8b"):
            data = _gunzip(data)
        if not data or data.isspace():
            raise InputError("the file is empty")
        return data


def read_at_most(file: io.BufferedIOBase, limit: int) -> bytes:
    content = io.BytesIO()
    while chunk := file.read(2**22):
        if content.tell() + len(chunk) > limit:
            raise LimitError(f"the file is past the limit of {limit:,} bytes")
        content.write(chunk)
    return content.getvalue()


def join_unpacked(unpack: Callable[[], Iterator[bytes]]) -> bytes:
    """All that `unpack` yields. Large data is first only counted, so that a refusal takes little memory."""
    content, size = io.BytesIO(), 0
    for part in unpack():
        size += len(part)
        if size > limits.UNPACKED_BYTES:
            raise LimitError(f"the file is past the limit of {limits.UNPACKED_BYTES:,} bytes when unpacked")
        if size <= _KEPT_UNCOUNTED:
            content.write(part)
    if size > _KEPT_UNCOUNTED:
        content.seek(0)
        content.writelines(unpack())
    return content.getvalue()


def _gunzip(data: bytes) -> bytes:
    from zlib_ng import gzip_ng, zlib_ng  # Many times as fast as zlib on what unpacks past the limit.

    def unpack() -> Iterator[bytes]:
        with gzip_ng.GzipNGFile(fileobj=io.BytesIO(data)) as file:
            while part := file.read(2**18):
                yield part

    try:
        return join_unpacked(unpack)
    except (EOFError, OSError, zlib_ng.error) as error:  # type: ignore[misc]
        raise InputError(f"damaged gzip data: {error}") from error


def decode(data: bytes, encoding: str | None = None) -> str:
    """Text with plain line feeds. Unless `encoding` says, the bytes are UTF-8, UTF-16 or UTF-32, marked or not."""
    try:
        text = data.decode(encoding or json.detect_encoding(data))
    except LookupError as error:
        raise UsageError(f"{encoding!r} is not a text encoding") from error
    except UnicodeError as error:
        line = data.count(b"\n", 0, getattr(error, "start", 0)) + 1
        name = encoding or getattr(error, "encoding", "utf-8").upper()
        raise InputError(f"line {line}: not {name} text; save the file as UTF-8") from error
    return text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")


def as_text(data: bytes) -> str | None:
    """The text in `data`, or None if it is binary."""
    with contextlib.suppress(InputError):
        text = decode(data)
        return None if "\0" in text else text
    return None


def read_text(path: StrPath) -> str:
    with naming(path):
        return decode(read_bytes(path))


def extension(path: StrPath) -> str:
    """The ending of a file's name, in lower case and without a further .gz."""
    return os.path.splitext(os.fspath(path).lower().removesuffix(".gz"))[1]


def check_output(path: StrPath, inputs: Iterable[StrPath] = ()) -> None:
    """Refuse an output that would replace an input or has no folder. Call it before long work."""
    for source in inputs:
        holder = os.path.dirname(os.path.realpath(path)) if os.path.isfile(os.path.join(source, "MLmodel")) else path
        if os.path.exists(path) and os.path.exists(source) and os.path.samefile(holder, source):
            raise UsageError(f"{os.fspath(path)}: the output would replace an input; choose another name")
    if os.path.isdir(path):
        raise UsageError(f"{os.fspath(path)}: is a folder; give the output a file name")
    if not os.path.isdir(os.path.dirname(os.path.abspath(path))):
        raise UsageError(f"{os.fspath(path)}: its folder does not exist")


def write(path: StrPath, content: str | bytes, inputs: Iterable[StrPath] = ()) -> None:
    """Write all of `content` or nothing, and never over one of `inputs`. Text is packed if the name ends in .gz."""
    check_output(path, inputs)
    data = content.encode(errors="backslashreplace") if isinstance(content, str) else content
    if isinstance(content, str) and os.fspath(path).lower().endswith(".gz"):
        import gzip

        data = gzip.compress(data, compresslevel=6, mtime=0)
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
