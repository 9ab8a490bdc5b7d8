"""A protobuf message whose fields are decoded on demand, long lists straight into arrays."""

from collections.abc import Sequence

import numpy as np

from dtbdd.errors import InputError
from dtbdd.formats.onnx import _wire
from dtbdd.space.arrays import Array

_VARINT, _FIXED64, _SIZED, _FIXED32 = 0, 1, 2, 5


def _damaged(offset: int) -> InputError:
    return InputError(f"byte {offset:,}: the ONNX data is damaged or cut off")


def _joined(pieces: list[Array], empty: Array) -> Array:
    return pieces[0] if len(pieces) == 1 else np.concatenate([empty, *pieces])


class Message:
    """Fields go by their numbers in onnx.proto. Of a single field that is given twice, the last counts."""

    def __init__(self, data: bytes, start: int, stop: int) -> None:
        self._data, self._start = data, start
        self._runs: dict[int, list[tuple[int, int, int, int, int]]] = {}
        try:
            for tag, tag_size, first, last, count in _wire.runs(data, start, stop):
                self._runs.setdefault(tag >> 3, []).append((tag & 7, first, last, tag_size, count))
        except ValueError as error:
            raise _damaged(error.args[0]) from None

    def __contains__(self, field: int) -> bool:
        return field in self._runs

    @property
    def last_field(self) -> int:
        return max(self._runs, default=0)

    def _runs_of(self, field: int, wire: int) -> list[tuple[int, int, int, int]]:
        """Start, stop, tag length and count of each run. A packed list of numbers is a run without tags."""
        runs = []
        for kind, start, stop, tag_size, count in self._runs.get(field, ()):
            if kind == wire:
                runs.append((start, stop, tag_size, count))
            elif kind == _SIZED:
                for first, last in _wire.spans(self._data, start, stop, tag_size, count).tolist():
                    runs.append((first, last, 0, self._packed_count(first, last, wire)))
            else:
                raise _damaged(start)
        return runs

    def _packed_count(self, start: int, stop: int, wire: int) -> int:
        if wire == _VARINT:
            return int(np.count_nonzero(np.frombuffer(self._data, np.uint8, stop - start, start) < 128))
        count, rest = divmod(stop - start, 4 if wire == _FIXED32 else 8)
        if rest:
            raise _damaged(start)
        return count

    def _spans(self, field: int) -> Array:
        pieces = [_wire.spans(self._data, *run) for run in self._runs_of(field, _SIZED)]
        return _joined(pieces, np.empty((0, 2), np.int64))

    def integers(self, field: int) -> Array:
        runs = self._runs_of(field, _VARINT)
        try:
            return _joined([_wire.varints(self._data, *run) for run in runs], np.empty(0, np.int64))
        except ValueError as error:
            raise _damaged(error.args[0]) from None

    def integer(self, field: int, default: int = 0) -> int:
        return int(self.integers(field)[-1:].sum()) if field in self else default

    def floats(self, field: int, size: int = 4) -> Array:
        pieces: list[Array] = [
            np.ndarray(count, f"<f{size}", self._data, start + tag_size, (size + tag_size,)).astype(f"f{size}")
            for start, _, tag_size, count in self._runs_of(field, _FIXED32 if size == 4 else _FIXED64)
        ]
        return _joined(pieces, np.empty(0, f"f{size}"))

    def blobs(self, field: int) -> list[bytes]:
        return [self._data[start:stop] for start, stop in self._spans(field).tolist()]

    def texts(self, field: int) -> list[str]:
        return [blob.decode(errors="backslashreplace") for blob in self.blobs(field)]

    def text(self, field: int, default: str = "") -> str:
        return self.texts(field)[-1] if field in self else default

    def codes(self, field: int, words: Sequence[str]) -> Array:
        """Each string's position in `words`, or -1."""
        places = self._spans(field)
        codes = np.full(len(places), -1, np.int8)
        for code, word in enumerate(words):
            _wire.mark(self._data, places, word.encode(), code, codes)
        return codes

    def messages(self, field: int) -> list["Message"]:
        return [Message(self._data, start, stop) for start, stop in self._spans(field).tolist()]

    def message(self, field: int) -> "Message":
        """A nested message; an empty one if it is absent."""
        found = self.messages(field)
        if len(found) > 1:  # Protobuf would merge them, but no writer does this.
            raise _damaged(self._start)
        return found[0] if found else Message(self._data, 0, 0)
