"""`priorly completion`: tab completion for shells."""

import click
from click.shell_completion import get_completion_class

from priorly.cli.console import print_output


@click.command(short_help="Print a shell's script for tab completion.")
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"]))
@click.pass_context
def completion(ctx: click.Context, shell: str) -> None:
    """Print the script that completes commands, options and families.

    \b
    In ~/.bashrc:  eval "$(priorly completion bash)"
    In ~/.zshrc:   eval "$(priorly completion zsh)"
    In fish:       priorly completion fish | source
    """
    completion_class = get_completion_class(shell)
    assert completion_class is not None
    print_output(
        completion_class(ctx.find_root().command, {}, "priorly", "_PRIORLY_COMPLETE").source()
    )
