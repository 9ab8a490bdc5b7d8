"""CatBoost tests a category by its hash, and its models rarely keep the names. This hashes, and finds names again."""

import functools
import string
from dataclasses import dataclass

import numpy as np

from dtbdd.space.arrays import Array
from dtbdd.space.features import Feature
from dtbdd.space.values import Value

_K0, _K1, _K2, _K3 = 0xC3A5C85C97CB3127, 0xB492B66FBE98F273, 0x9AE16A3B2F90404F, 0xC949D7C7509E6557
_MIX = 0x9DDFEA08EB382D69
_MASK = 2**64 - 1
_UNNAMED = "-unnamed"
MADE_UP_NAMES = "categories ending in -unnamed stand for hashes; saving as JSON with pool= keeps the names"


@dataclass(frozen=True)
class HashedFeature(Feature):
    """A nominal feature on which a value acts as the listed category with the same hash."""

    @functools.cached_property
    def _codes_by_hash(self) -> dict[int, int]:
        return {category_hash(value): code for code, value in enumerate(self.categories or ())}

    @functools.cached_property
    def identities(self) -> Array:
        distinct = len(self._codes_by_hash) == len(self.categories or ()) and self.unseen == -1
        return np.array([*self._codes_by_hash] if distinct else [], dtype=np.int64)

    def makes_up(self, value: Value) -> bool:
        return is_made_up(value)

    def code_of(self, value: Value) -> float | None:
        if isinstance(value, float) and not value.is_integer():
            return value if value != value and self.missing else None
        return self._codes_by_hash.get(category_hash(value), self.unseen)


def category_hash(value: Value) -> int:
    """CatBoost's hash of a word or a whole number, unsigned."""
    text = value if isinstance(value, str) else str(int(value))
    return _city_hash(text.encode(errors="surrogatepass")) % 2**32


def category_with(hashed: int) -> Value:
    """A category with this hash: a small number or a letter if one fits, else a made-up word that ends in -unnamed."""
    return _common_categories()[hashed] if hashed in _common_categories() else _made_up(hashed)


def is_made_up(category: Value) -> bool:
    return isinstance(category, str) and category.endswith(_UNNAMED)


@functools.cache
def _common_categories() -> dict[int, Value]:
    values: list[Value] = [*range(-1, 2100), *string.ascii_letters, "", "True", "False", "true", "false", "nan"]
    return {category_hash(value): value for value in values}


@functools.lru_cache(maxsize=4096)
def _made_up(hashed: int) -> str:
    """The hash of 16 bytes can be undone for the first 8. Try the 32 bits that CatBoost drops until those are plain."""
    tail = int.from_bytes(_UNNAMED.encode(), "little")
    second, inverse = np.uint64(_rotate(tail + 16, 16)), np.uint64(pow(_MIX, -1, 2**64))
    plain = np.array([bytes([byte]).isalnum() for byte in range(256)])

    def unmix(mixed: Array) -> Array:
        product = mixed * inverse
        return (product ^ (product >> 47)) * inverse

    for start in range(0, 2**32, 2**14):
        results = ((np.arange(start, start + 2**14, dtype=np.uint64) << 32) | np.uint64(hashed)) ^ np.uint64(tail)
        shifted = unmix(results) ^ second
        heads = ((shifted ^ (shifted >> 47)) * inverse ^ second).astype("<u8").view(np.uint8).reshape(-1, 8)
        for position in range(8):
            heads = heads[plain[heads[:, position]]]
        if len(heads):
            return heads[0].tobytes().decode() + _UNNAMED
    raise AssertionError("about one try in 85,000 succeeds")


def _rotate(word: int, bits: int) -> int:
    word &= _MASK
    return (word >> bits | word << (64 - bits)) & _MASK


def _shift_mix(word: int) -> int:
    word &= _MASK
    return word ^ word >> 47


def _pair(first: int, second: int) -> int:
    return _shift_mix((second ^ _shift_mix((first ^ second) * _MIX)) * _MIX) * _MIX & _MASK


def _word(data: bytes, offset: int, width: int = 8) -> int:
    return int.from_bytes(data[offset : offset + width], "little")


def _city_hash(data: bytes) -> int:
    """The early CityHash64 that CatBoost uses, in the low 64 bits of the result."""
    if len(data) <= 32:
        return _hash_up_to_32(data)
    if len(data) <= 64:
        return _hash_up_to_64(data)
    return _hash_in_chunks(data)


def _hash_up_to_32(data: bytes) -> int:
    size, at = len(data), functools.partial(_word, data)
    if size == 0:
        return _K2
    if size < 4:
        return _shift_mix((data[0] + (data[size >> 1] << 8)) * _K2 ^ (size + (data[-1] << 2)) * _K3) * _K2
    if size <= 8:
        return _pair(size + (at(0, 4) << 3), at(size - 4, 4))
    if size <= 16:
        return _pair(at(0), _rotate(at(size - 8) + size, size)) ^ at(size - 8)
    a, b, c, d = at(0) * _K1, at(8), at(size - 8) * _K2, at(size - 16) * _K0
    return _pair(_rotate(a - b, 43) + _rotate(c, 30) + d, a + _rotate(b ^ _K3, 20) - c + size)


def _hash_up_to_64(data: bytes) -> int:
    size, at = len(data), functools.partial(_word, data)

    def half(a: int, z: int, offset: int) -> tuple[int, int]:
        b, c = _rotate(a + z, 52), _rotate(a, 37) + _rotate(a + at(offset), 7)
        a += at(offset) + at(offset + 8)
        return a + z, b + _rotate(a, 31) + c

    v = half(at(0) + (size + at(size - 16)) * _K0, at(24), 8)
    w = half(at(16) + at(size - 32), at(size - 8), size - 24)
    return _shift_mix(_shift_mix((v[0] + w[1]) * _K2 + (w[0] + v[1]) * _K0) * _K0 + v[1]) * _K2


def _hash_in_chunks(data: bytes) -> int:
    size, at = len(data), functools.partial(_word, data)

    def weak(offset: int, a: int, b: int) -> tuple[int, int]:
        a += at(offset)
        total = a + at(offset + 8) + at(offset + 16)
        b = _rotate(b + a + at(offset + 24), 21) + _rotate(total, 44)
        return (total + at(offset + 24)) & _MASK, (b + a) & _MASK

    x, y, z = at(0), at(size - 16) ^ _K1, at(size - 56) ^ _K0
    v, w = weak(size - 64, size, y), weak(size - 32, size * _K1, _K0)
    z += _shift_mix(v[1]) * _K1
    x, y = _rotate(z + x, 39) * _K1, _rotate(y, 33) * _K1
    for offset in range(0, (size - 1) & ~63, 64):
        x = _rotate(x + y + v[0] + at(offset + 16), 37) * _K1 ^ w[1]
        y = _rotate(y + v[1] + at(offset + 48), 42) * _K1 ^ v[0]
        z = _rotate(z ^ w[0], 33)
        v, w = weak(offset, v[1] * _K1, x + w[0]), weak(offset + 32, z + w[1], y)
        z, x = x, z
    return _pair(_pair(v[0], w[0]) + _shift_mix(y) * _K1 + z, _pair(v[1], w[1]) + x)
