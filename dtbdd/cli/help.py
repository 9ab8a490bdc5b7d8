"""`--help`, with a command's options under headings and its examples at the end."""

from collections.abc import Mapping, Sequence
from typing import Any

import click

# The options that several commands share, in the order shown.
_SHARED = {
    "Models": "--trust-pickle --all-rounds --model-only --front --mean --dialect --column --entry --floats --classes",
    "Inputs in scope": "--domain --no-missing --no-infinite --dtype --match --categories",
    "What counts as equal": "--on --tol --strict --cutoff --margin",
    "Data": "--data --ignore --encoding --delimiter --decimal --header --skip-empty-rows",
    "Output": "--output --json --html --markdown --certificate --help",
    "Effort": "--timeout --max-nodes --engine --jobs --cluster --replay",
}
UNSORTED = "Other options"


class Command(click.Command):
    """`examples` are command lines that run in a clone. `headings` has the command's own groups, which come first."""

    def __init__(
        self, *arguments: Any, examples: Sequence[str], headings: Mapping[str, str] | None = None, **settings: Any
    ) -> None:
        super().__init__(*arguments, **settings)
        self.examples, self._headings = examples, headings or {}

    def option_groups(self, context: click.Context) -> dict[str, list[click.Option]]:
        """Each heading that has options, with those."""
        options = [own for own in self.get_params(context) if isinstance(own, click.Option)]
        groups: dict[str, list[click.Option]] = {}
        for heading, flags in *self._headings.items(), *_SHARED.items():
            for flag in flags.split():
                if option := next((own for own in options if flag in own.opts), None):
                    options.remove(option)
                    groups.setdefault(heading, []).append(option)
        return groups | {UNSORTED: options} if options else groups

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for heading, options in self.option_groups(ctx).items():
            with formatter.section(heading):
                formatter.write_dl([record for own in options if (record := own.get_help_record(ctx))])

    def format_epilog(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Examples, on the files in a clone of dtbdd"):
            for example in self.examples:
                formatter.write(f"  {example}\n")  # Not wrapped, so that it can be pasted.
