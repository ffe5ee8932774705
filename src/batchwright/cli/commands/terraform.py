"""`terraform install` and `migrate`, and the hidden command that the launcher runs."""

from pathlib import Path

import click

from batchwright._version import __version__
from batchwright.cli.extras import require_extra
from batchwright.cli.options import output_option
from batchwright.cli.output import print_json, print_lines, print_problems, safe, styled
from batchwright.model.problems import BatchwrightError
from batchwright.model.words import count, listed
from batchwright.plugins.terraform import install as mirrors


@click.group()
def terraform() -> None:
    """Install the Terraform and OpenTofu provider, and move to it."""


@terraform.command()
@click.argument("directory", metavar="DIR", type=click.Path(path_type=Path, readable=False))
@output_option()
def install(directory: Path, output: str) -> None:
    """Write the provider into the filesystem mirror DIR, and print the CLI configuration to add.

    The provider runs on the Python that runs this command. Run it again after upgrading Batchwright.
    """
    require_extra("terraform")
    mirror = mirrors.install(directory)
    if output == "json":
        source = {"source": mirrors.ADDRESS, "version": __version__, "mirror": str(mirror)}
        print_json({"ok": True, **source, "cliConfiguration": mirrors.cli_configuration(mirror)})
        return
    advice = "Add this to ~/.terraformrc or ~/.tofurc, or to the file that TF_CLI_CONFIG_FILE names:"
    print_lines([f"Installed {mirrors.ADDRESS} {__version__}.", advice, ""], err=True)
    print_lines(map(safe, mirrors.cli_configuration(mirror).splitlines()))
    requirement = f'  batchwright = {{ source = "{mirrors.ADDRESS}" }}'
    print_lines(
        ["", "Then add this to required_providers in each module, and run init:", requirement], err=True
    )


@terraform.command()
@click.argument("directory", metavar="DIR", type=click.Path(path_type=Path, readable=False))
@click.option("--yes", "-y", is_flag=True, help="Write the changes. Without this, they are only shown.")
@click.option(
    "--vendor",
    is_flag=True,
    help="Copy each downloaded module that has Batch resources into the repository, and move the copy.",
)
@output_option()
def migrate(directory: Path, yes: bool, vendor: bool, output: str) -> None:
    """Move the configuration in DIR, and its local modules, from aws_batch_* to this provider.

    It renames the types and references, and adds moved blocks, required_providers and provider blocks.
    It calls neither Terraform nor AWS.
    """
    require_extra("terraform")
    from batchwright.plugins.terraform.migration.files import write
    from batchwright.plugins.terraform.migration.migrate import prepare

    migration = prepare(directory, vendor=vendor)
    if yes:
        write(migration.writes)
    print_problems(migration.warnings, "warning")
    if output == "json":
        files = [{"path": edit.shown_as, "diff": "\n".join(edit.diff())} for edit in migration.edits]
        facts = {"ok": True, "written": yes and bool(files), "moved": migration.moved, "files": files}
        copies = [{"path": copy.shown_as, **copy.origin} for copy in migration.copies]
        print_json(
            {**facts, "vendored": copies, "notLocal": migration.not_local, "warnings": migration.warnings}
        )
        return
    colours = {"+": "green", "-": "red", "@": "cyan"}
    print_lines(styled(line, colours[line[0]]) for edit in migration.edits for line in edit.diff())
    what = f"{count(len(migration.moved), 'resource')}, with changes to {count(len(migration.edits), 'file')}"
    for copy in migration.copies:
        origin = " ".join(filter(None, copy.origin.values()))
        print_lines(["", safe(f"{copy.shown_as} {'is' if yes else 'would be'} a copy of {origin}.")])
    if not migration.edits and migration.not_local:
        print_lines([safe(f"Nothing was moved. To move {listed(migration.not_local)}, pass --vendor.")])
    elif not migration.edits:
        print_lines(["Nothing to change."])
    elif yes:
        then = "Next: install the provider, then `terraform init` and `terraform plan` (1.8 or later)."
        print_lines(["", f"Moved {what}.", then])
    else:
        print_lines(["", f"This would move {what}. Pass --yes to write them."])


@terraform.command(hidden=True)
@click.argument("version")
def serve(version: str) -> None:
    """Serve the plugin protocol to the Terraform or OpenTofu that started this process."""
    try:
        if version != __version__:  # the lock file pins the launcher, and no Python code
            cause = f"The provider's launcher is version {version}, but Batchwright is {__version__}"
            raise BatchwrightError(cause, "Run `batchwright terraform install`, then `init -upgrade`.")
        require_extra("terraform")
    except BatchwrightError as error:
        print_lines([safe(error)])  # Terraform shows only stdout
        raise
    from batchwright.plugins.terraform.server import serve_until_done

    serve_until_done()
