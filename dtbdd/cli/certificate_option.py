"""`--certificate`, for the commands that prove something."""

import functools
from collections.abc import Callable
from typing import Any

import click

from dtbdd.cli import options
from dtbdd.cli.output import EXIT_CODES, answer, warn
from dtbdd.errors import NoCertificateError


def certificate_option(command: options.Command) -> options.Command:
    """Add the option. The command gets `finish`, which is `_finish` without its first argument."""

    @click.option("--certificate", metavar="FILE", help="Also write a proof that `dtbdd verify` checks.")
    @functools.wraps(command)
    def with_certificate(certificate: str | None, **arguments: Any) -> Any:
        options.check_output(certificate)
        return command(finish=functools.partial(_finish, certificate), **arguments)

    return with_certificate


def _finish(
    path: str | None, document: dict[str, Any], text: object, code: int, write: Callable[[str], bool], unproved: str
) -> int:
    """Write the certificate, print the answer and return the exit code, which is not 0 if the certificate is missing.

    `write` returns False if nothing was proved, for the reason `unproved`.
    """
    if path is None:
        answer(document, text)
        return code
    try:
        reason = "" if write(path) else f"no certificate was written, as {unproved}"
    except NoCertificateError as error:
        reason = str(error)
    if reason:
        answer(document | {"certificate": None, "no_certificate": reason}, text)
        warn(reason)
        return code or EXIT_CODES["unknown"]
    answer(
        document | {"certificate": path}, f"{text}\nCertificate: {path}; `dtbdd verify` checks it and prints its claim"
    )
    return code
