"""The same job definitions, deployed by Batchwright and by Terraform."""

import os
import shutil
import sys
from pathlib import Path

from batchwright.plugins.terraform.install import ADDRESS
from batchwright.sandbox import Sandbox, Served
from benchmarks.measure import Cost, measure

_DEFINITION = """\
  job{number:05}:
    type: container
    containerProperties:
      image: ${{{{ vars.image }}}}
      command: [run, job{number:05}]
      resourceRequirements: [{{type: VCPU, value: 1}}, {{type: MEMORY, value: 512}}]
"""
_GENERATED = """\
templates:
  worker:
    containerProperties:
      image: ${{ vars.image }}
      resourceRequirements: [{type: VCPU, value: 1}, {type: MEMORY, value: 512}]
jobDefinitions:
  job:
    extends: worker
    jobDefinitionName: job${{ each.value }}
    containerProperties: {command: [run, "job${{ each.value }}"]}
    forEach: """
_OURS = f"""\
terraform {{
  required_providers {{
    batchwright = {{ source = "{ADDRESS}" }}
  }}
}}
"""
_THEIRS = """\
terraform {
  required_providers {
    aws = { source = "registry.terraform.io/hashicorp/aws", version = "6.46.0" }
  }
}
provider "aws" {
  skip_metadata_api_check = true
}
"""
_RESOURCES = """\
variable "size" { type = number }
variable "image" { default = "busybox:1" }
resource "aws_batch_job_definition" "job" {
  for_each = toset([for number in range(var.size) : format("job%05d", number)])
  name     = each.key
  type     = "container"
  tags     = { team = "data" }
  container_properties = jsonencode({
    image                = var.image
    command              = ["run", each.key]
    resourceRequirements = [{ type = "VCPU", value = "1" }, { type = "MEMORY", value = "512" }]
  })
}
"""


class _Contender:
    """Each has a region of the sandbox to itself, so that neither lists the other's definitions."""

    region: str

    def __init__(self, sandbox: Sandbox, directory: Path) -> None:
        self._sandbox = sandbox
        self.directory = directory
        self._variables: dict[str, str] = {}
        directory.mkdir()

    def _run(self, served: Served, *command: str) -> Cost:
        inherited = {name: value for name, value in os.environ.items() if not name.startswith("AWS_")}
        regions = {"AWS_REGION": self.region, "AWS_DEFAULT_REGION": self.region}
        environment = inherited | served.environment | regions | self._variables
        return measure(list(command), self.directory, environment, self._sandbox.calls)


class Batchwright(_Contender):
    region = "us-east-1"
    _program = str(Path(sys.executable).with_name("batchwright"))

    def __init__(self, sandbox: Sandbox, directory: Path, size: int) -> None:
        super().__init__(sandbox, directory)
        head = 'stack: bench\ntags: {team: data}\nvars: {image: "busybox:1"}\n'
        definitions = "".join(_DEFINITION.format(number=number) for number in range(size))
        (directory / "batchwright.yaml").write_text(f"{head}jobDefinitions:\n{definitions}")
        items = ", ".join(f"{number:05}" for number in range(size))
        (directory / "generated.yaml").write_text(f"{head}{_GENERATED}[{items}]\n")

    def apply(self, served: Served, image: str = "busybox:1") -> Cost:
        return self._run(served, self._program, "apply", "--yes", "--var", f"image={image}")

    def plan(self, served: Served) -> Cost:
        return self._run(served, self._program, "plan", "--exit-code")

    def plan_generated(self, served: Served) -> Cost:
        """Of the same definitions, written with a template and `forEach`."""
        return self._run(served, self._program, "plan", "--exit-code", "-f", "generated.yaml")

    def floor(self, served: Served) -> Cost:
        return self._run(
            served, sys.executable, str(Path(__file__).with_name("floor.py")), "batchwright.yaml"
        )

    def floor_of_apply(self, served: Served, image: str) -> Cost:
        script = str(Path(__file__).with_name("floor_register.py"))
        return self._run(served, sys.executable, script, "batchwright.yaml", image)


class Terraform(_Contender):
    """With the AWS provider."""

    region = "us-west-2"
    _configuration = _THEIRS + _RESOURCES

    def __init__(self, sandbox: Sandbox, directory: Path, size: int, mirror: Path, served: Served) -> None:
        super().__init__(sandbox, directory)
        self._program = shutil.which("terraform") or "tofu"
        (directory / "main.tf").write_text(self._configuration)
        settings = directory / "cli.tfrc"
        settings.write_text(f'provider_installation {{\n  filesystem_mirror {{ path = "{mirror}" }}\n}}\n')
        self._variables = {"TF_CLI_CONFIG_FILE": str(settings), "TF_VAR_size": str(size)}
        self._run(served, self._program, "init")

    def apply(self, served: Served, image: str = "busybox:1") -> Cost:
        return self._run(served, self._program, "apply", "-auto-approve", "-var", f"image={image}")

    def plan(self, served: Served) -> Cost:
        return self._run(served, self._program, "plan", "-detailed-exitcode")


class OurProvider(Terraform):
    region = "us-east-1"
    _configuration = _OURS + _RESOURCES.replace("aws_batch_", "batchwright_")
