import shlex

import typer
from typer.testing import CliRunner

from gpuamelia.cli.power import power
from gpuamelia.cli.simulate import simulate

app = typer.Typer()
app.command()(simulate)
app.command()(power)


def run(command, *more):
    result = CliRunner().invoke(app, [*shlex.split(command), *map(str, more)], catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.output
