from pathlib import Path
from typing import Any

import click

from delegate.cli import flags
from delegate.commands.options import started


@click.command("model")
@click.argument("file", type=flags.PATH)
@click.option(
    "--input",
    "inputs",
    multiple=True,
    type=flags.PATH,
    metavar="FILE",
    help="An .npy for each input in order, or an .npz. Default: seeded values.",
)
@flags.checking_flags
@click.option("--save-real-data", is_flag=True, help="Put your weights and inputs in reproducers.")
def command(file: Path, inputs: tuple[Path, ...], save_real_data: bool, **given: Any) -> int:
    """Find the node at which a .tflite model goes wrong."""
    options = flags.options(given)
    if save_real_data and not options.save_failures:
        raise click.UsageError("--save-real-data needs --save-failures DIR")
    with started(options, "delegate.sources.model_file") as nursery:
        from delegate.commands.model import model

        return model(options, nursery, file, inputs=inputs, save_real_data=save_real_data)
