"""The `polywire` command."""

import click


@click.command()
@click.option("-m", "--model", required=True, help="vendor/model")
@click.argument("prompt")
def main(model: str, prompt: str) -> None:
    """Stream a model's answer to PROMPT."""
    from ..errors import PolywireError
    from ..provider import get_provider

    try:
        with get_provider(model) as llm, llm.stream(prompt) as stream:
            for text in stream.text:
                click.echo(text, nl=False)
    except PolywireError as error:
        raise click.ClickException(str(error)) from None
    click.echo()
