"""`--certificate`, for the commands that prove something."""

import functools
import os
from collections.abc import Callable
from typing import Any, TypeVar, cast

import click

from dtbdd.cli import options
from dtbdd.cli.output import EXIT_CODES, answer, warn
from dtbdd.errors import NoCertificateError

_Found = TypeVar("_Found")


class Certifying:
    """A missing certificate does not take the answer away, but the command then does not exit with 0."""

    def __init__(self, path: str | None) -> None:
        self.path, self._lacking = path, ""

    def run(self, work: Callable[..., _Found], *arguments: Any, **settings: Any) -> _Found:
        """What `work` finds, which takes the keyword `certificate`."""
        try:
            return work(*arguments, certificate=self.path, **settings)
        except NoCertificateError as error:
            self._lacking = str(error)
            return cast(_Found, error.result)

    def answer(self, document: dict[str, Any], text: object, code: int, unproved: str = "") -> int:
        """Print the answer and return the exit code. `unproved` says why there was nothing to certify, if so."""
        if self.path is None:
            answer(document, text)
        elif lacking := self._lacking or (unproved and f"no certificate was written, as {unproved}"):
            answer(document | {"certificate": None, "no_certificate": lacking}, text)
            warn(lacking)
            return code or EXIT_CODES["unknown"]
        else:
            line = f"Certificate: {self.path}; `dtbdd verify` checks it and prints its claim"
            answer(document | {"certificate": self.path}, f"{text}\n{line}")
        return code


def certificate_option(command: options.Command) -> options.Command:
    """Add the option. The command gets it as `certifying`."""

    @click.option(
        "--certificate",
        metavar="FILE",
        help="Also write a certificate: a proof in a file, which `dtbdd verify` checks.",
    )
    @functools.wraps(command)
    def with_certificate(certificate: str | None, **arguments: Any) -> Any:
        options.check_output(certificate)
        page = click.get_current_context().params.get("html")
        if certificate is not None and page is not None and os.path.realpath(page) == os.path.realpath(certificate):
            raise click.UsageError(f"{page}: the page would replace the certificate; choose another name")
        return command(certifying=Certifying(certificate), **arguments)

    return with_certificate
