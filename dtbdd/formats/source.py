"""What was handed in, in the views by which formats are told apart. Nothing here runs code from a file."""

import contextlib
import io
import os
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

from dtbdd import files
from dtbdd.errors import InputError
from dtbdd.formats.entries import parse_json

if TYPE_CHECKING:
    from dtbdd.formats.mlflow.serving import Serving

_PACKED = {
    "zlib": re.compile(rb"x[\x01\x5e\x9c\xda]"),
    "bz2": re.compile(rb"BZh[1-9]1AY&SY"),
    "lzma": re.compile(rb"\xfd7zXZ\x00|\x5d\x00\x00"),
}


class PortOptions(NamedTuple):
    """How to read SQL or code, and the model beside it, as in `load`."""

    dialect: str | None = None
    column: str | None = None
    entry: str | None = None
    classes: str | None = None
    floats: str | None = None


AS_IT_STANDS = PortOptions()


@dataclass
class Source:
    """A path, bytes or an object, and how to read it. Views are made on first use, and are empty where none fits."""

    thing: Any = None  # Bytes or an object, unless there is a path.
    path: files.StrPath | None = None
    trust_pickle: bool = False
    all_rounds: bool = False
    notes: tuple[str, ...] = ()  # From opening what held it.
    outermost: Any = None  # The object that users call, which may be a search or a pipeline around `thing`.
    beside: tuple[tuple[str, str], ...] = ()  # As in `Model`.
    was_held: bool = False  # It came out of a folder, a pickle or a wrapper.
    of_port: PortOptions = AS_IT_STANDS
    serving: "Serving | None" = None  # How MLflow serves it, if it came out of such a folder.
    float32: bool = False  # Read steps before the trees as they run on float32 frames.
    int64: bool = False  # Or as they run on int64 frames.
    # The steps that were found to compute otherwise on int64 frames. Copies of a source share this.
    integer_steps: list[str] = field(default_factory=list)
    # The models at the ends of the pipelines in it, kept for the next reading, each with whether it has such steps.
    last_steps: dict[tuple[int, bool], tuple[Any, Any, bool]] = field(default_factory=dict)
    probed: dict[Any, Any] = field(default_factory=dict)  # What the steps of those pipelines answered to probes.
    none_stages: dict[Any, Any] = field(default_factory=dict)  # And what they made of None.
    whole: bool = False  # Take what a pickle holds as it is, and look for no model in it.
    # The first source on the way in that is an object, once there is one. Copies of a source share this.
    objects: list["Source"] = field(default_factory=list)
    # Set by the table of formats: a source's reader, and the source to hand to it.
    find_reader: "Callable[[Source], tuple[Callable[[Source], Any], Source]] | None" = None

    @classmethod
    def of(cls, given: Any, trust_pickle: bool = False, all_rounds: bool = False) -> "Source":
        thing, path = (None, given) if isinstance(given, str | os.PathLike) else (given, None)
        return cls(thing, path, trust_pickle, all_rounds)

    def held(self, thing: Any) -> "tuple[Callable[[Source], Any], Source]":
        """The reader and the source of a model that this one holds, which may be of any library."""
        assert self.find_reader is not None
        return self.find_reader(replace(self, thing=thing))

    @property
    def rounds(self) -> int | None:
        """How many of a booster's rounds count, if what holds it says so."""
        return None if self.serving is None else self.serving.rounds

    @property
    def is_object(self) -> bool:
        return self.path is None and not isinstance(self.thing, bytes | bytearray)

    @cached_property
    def data(self) -> bytes:
        if self.is_object:
            return b""
        return _unpacked(bytes(self.thing) if self.path is None else files.read_bytes(self.path))

    @cached_property
    def text(self) -> str:
        with contextlib.suppress(InputError):
            return (files.as_text(self.data) or "") if b"\0" in self.data[:4096] else files.decode(self.data)
        return ""

    @property
    def is_binary(self) -> bool:
        return b"\0" in self.data[:4096] and not self.text

    @cached_property
    def document(self) -> Any:
        """The parsed JSON, or None. A format with a decoder of its own may set it."""
        return parse_json(self.text) if re.match(r"\s*(?:\[\s*)?\{", self.text) else None

    @cached_property
    def members(self) -> dict[str, int]:
        """The files in a zip archive, with their unpacked sizes."""
        if not self.data.startswith(b"PK\x03\x04"):
            return {}
        import zipfile

        try:
            return {member.filename: member.file_size for member in zipfile.ZipFile(io.BytesIO(self.data)).infolist()}
        except (zipfile.BadZipFile, ValueError, NotImplementedError) as error:
            raise InputError("the zip archive is damaged or cut off") from error

    def has(self, key: str) -> bool:
        """Whether the document has this key at its top."""
        return isinstance(self.document, dict) and key in self.document


def _unpacked(data: bytes) -> bytes:
    """`data` without the compression that joblib may have put round it."""
    method = next((method for method, magic in _PACKED.items() if magic.match(data)), None)
    if method is None or (data.startswith(b"x^") and files.as_text(data)):
        return data
    import bz2
    import lzma
    import zlib

    unpackers: dict[str, Any] = {"zlib": zlib.decompressobj, "bz2": bz2.BZ2Decompressor, "lzma": lzma.LZMADecompressor}

    def unpack() -> Iterator[bytes]:
        unpacker, rest = unpackers[method](), data
        while not unpacker.eof:
            yield (part := unpacker.decompress(rest, 2**24))
            rest = getattr(unpacker, "unconsumed_tail", b"")
            if not part and not unpacker.eof:
                raise InputError(f"the {method} data is cut off")

    try:
        return files.join_unpacked(unpack)
    except (OSError, zlib.error, lzma.LZMAError) as error:
        raise InputError(f"damaged {method} data: {error}") from error
