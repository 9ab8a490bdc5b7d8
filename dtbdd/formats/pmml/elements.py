"""A PMML document's elements, with errors that give the line. No entity is expanded, and nothing is fetched."""

import math
import re
from dataclasses import dataclass, field
from decimal import Decimal
from typing import NoReturn
from xml.sax import SAXParseException
from xml.sax.handler import ContentHandler
from xml.sax.xmlreader import AttributesImpl, Locator

import defusedxml.sax

from dtbdd import limits
from dtbdd.errors import InputError, LimitError, ParseError, UnsupportedError
from dtbdd.space.floats import round32
from dtbdd.space.values import Value, spell

_NUMBER = re.compile(r"\s*[-+]?(?:(?:\d+(?:\.\d*)?|\.\d+)(?:[eE][-+]?\d+)?|INF|Infinity|NaN)\s*", re.ASCII)
_TRUTHS = {"true": True, "false": False, "1": True, "0": False}


@dataclass(eq=False, slots=True)
class Element:
    tag: str  # Without its namespace.
    attributes: dict[str, str] = field(default_factory=dict)
    line: int = 0
    children: list["Element"] = field(default_factory=list)  # Without the extensions.
    text: str = ""

    def fail(self, cause: str) -> NoReturn:
        raise InputError(f"line {self.line}: {self.tag[:60]} {cause}")

    def refuse(self, what: str = "") -> NoReturn:
        raise UnsupportedError(f"line {self.line}: {self.tag[:60]}{what and ' with ' + what} is not modelled")

    def all(self, tag: str) -> list["Element"]:
        return [child for child in self.children if child.tag == tag]

    def within(self, holder: str) -> list["Element"]:
        """The children of the optional child `holder`."""
        return [item for child in self.all(holder) for item in child.children]

    def one(self, tag: str) -> "Element":
        found = self.all(tag)
        return found[0] if len(found) == 1 else self.fail(f"needs one {tag}, and has {len(found)}")

    def get(self, name: str, default: str | None = None) -> str:
        """An attribute, which is required unless it has a default."""
        found = self.attributes.get(name, default)
        return self.fail(f"lacks its {name}") if found is None else found

    def choice(self, name: str, known: str, default: str | None = None) -> str:
        """An attribute that must be one of the words in `known`."""
        found = self.get(name, default)
        return found if found in known.split() else self.refuse(f"the {name} {spell(found[:60])}")

    def number(self, name: str, default: float | None = None) -> float:
        if default is not None and name not in self.attributes:
            return default
        number = self.as_number(self.get(name))
        return self.fail(f"has NaN as its {name}") if math.isnan(number) else number

    def as_number(self, text: str) -> float:
        return float(text) if is_number(text) else self.fail(f"has {spell(text[:60])} in place of a number")

    def as_value(self, text: str, data_type: str) -> Value:
        if data_type == "string":
            return text
        if data_type == "boolean":
            return _TRUTHS[text.lower()] if text.lower() in _TRUTHS else self.fail("has a value that is no boolean")
        number = self.as_number(text)
        if data_type == "float":
            return _nearest_float32(text, number)
        if data_type != "integer" or math.isnan(number):
            return number
        return int(number) if number.is_integer() else self.refuse("a fraction for an integer field")

    def data_type(self, default: str | None = None) -> str:
        return self.choice("dataType", "string integer float double boolean", default)


def is_number(text: str) -> bool:
    return _NUMBER.fullmatch(text) is not None


def _nearest_float32(text: str, number: float) -> float:
    """`number` is the float64 of `text`. Where it lies halfway between two float32, only the text tells the side."""
    below, above = round32([math.nextafter(number, -math.inf), math.nextafter(number, math.inf)]).tolist()
    if below == above or (below + above) / 2 != number or not math.isfinite(number) or Decimal(text) == Decimal(number):
        return float(round32(number))
    return below if Decimal(text) < Decimal(number) else above


class _Builder(ContentHandler):
    def __init__(self) -> None:
        self.open: list[tuple[Element, list[str]]] = [(Element("document"), [])]
        self.count = 0

    def setDocumentLocator(self, locator: Locator) -> None:
        self.locator = locator

    def startElement(self, name: str, attrs: AttributesImpl) -> None:
        element = Element(name.rpartition(":")[2], dict(attrs.items()), self.locator.getLineNumber() or 0)
        if len(self.open) > limits.NESTING:
            raise LimitError(f"line {element.line}: the XML is nested more than {limits.NESTING} deep")
        self.count += 1
        limits.check(self.count, limits.XML_ELEMENTS, "XML elements")
        if element.tag != "Extension":
            self.open[-1][0].children.append(element)
        self.open.append((element, []))

    def characters(self, content: str) -> None:
        self.open[-1][1].append(content)

    def endElement(self, name: str) -> None:
        element, parts = self.open.pop()
        element.text = "" if element.children else "".join(parts)


def parse(data: bytes) -> Element:
    builder = _Builder()
    try:
        defusedxml.sax.parseString(data.lstrip(), builder, forbid_dtd=True)
    except defusedxml.DefusedXmlException:
        raise UnsupportedError("a DOCTYPE can define entities and name other files; remove it from the PMML") from None
    except SAXParseException as error:
        cause = error.getMessage().replace("no element found", "it is cut off")
        raise ParseError(f"line {error.getLineNumber()}: damaged XML: {cause}") from None
    except (LookupError, ValueError) as error:
        if isinstance(error, LimitError):
            raise
        raise InputError("the XML declares an encoding that is not read; save it as UTF-8") from error
    return builder.open[0][0].one("PMML")
