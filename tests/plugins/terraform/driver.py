"""Calls the servicer in Terraform's order, in process and on a manual clock. Far cheaper than a binary."""

import json
import threading

from batchwright.model.values import is_known
from batchwright.plugins.terraform import schema
from batchwright.plugins.terraform.protocol import pb
from batchwright.plugins.terraform.servicer import TerraformServicer
from batchwright.plugins.terraform.values import decode, encode


class Refusal(Exception):
    def __init__(self, text, response=None):
        super().__init__(text)
        self.response = response


def definition(image="busybox:1", **arguments):
    sizes = [{"type": "VCPU", "value": "1"}, {"type": "MEMORY", "value": "512"}]
    container = json.dumps({"image": image, "command": ["true"], "resourceRequirements": sizes})
    return {"name": "align", "type": "container", "container_properties": container, **arguments}


def environment(resources=None, **arguments):
    compute = {
        "type": "EC2",
        "allocation_strategy": "BEST_FIT_PROGRESSIVE",
        "max_vcpus": 16,
        "instance_type": ["m6i"],
        "instance_role": "ecsInstanceRole",
        "subnets": ["subnet-1"],
        "security_group_ids": ["sg-1"],
        **(resources or {}),
    }
    return {"name": "spot", "type": "MANAGED", "compute_resources": [compute], **arguments}


def queue(*environments, **arguments):
    order = [{"order": n, "compute_environment": name} for n, name in enumerate(environments, 1)]
    return {
        "name": "main",
        "state": "ENABLED",
        "priority": 1,
        "compute_environment_order": order,
        **arguments,
    }


class Provider:
    def __init__(self, **settings):
        self.stop = threading.Event()
        self.servicer = TerraformServicer(self.stop)
        self.warnings = []
        self.configure(**settings)

    def configure(self, **settings):
        self.call("ConfigureProvider", config=encode(schema.SETTINGS, settings))

    def call(self, method, **fields):
        self.response = response = getattr(self.servicer, method)(getattr(pb, method).Request(**fields), None)
        said = [(item.severity, f"{item.summary}. {item.detail}") for item in response.diagnostics]
        assert "report this bug" not in str(said), said
        self.warnings += [text for severity, text in said if severity == pb.Diagnostic.WARNING]
        if errors := [text for severity, text in said if severity == pb.Diagnostic.ERROR]:
            raise Refusal("\n".join(errors), response)
        return response

    def resource(self, type_name, config=None):
        resource = Managed(self, f"batchwright_{type_name}")
        if config is not None:
            resource.apply(config)
        return resource


class Managed:
    """One resource instance in the state."""

    def __init__(self, provider, type_name):
        self.provider, self.type_name = provider, type_name
        self.table = schema.TABLES[schema.KINDS_BY_TYPE[type_name]]
        self.state, self.private = None, b""

    def __getitem__(self, name):
        return self.state[name]

    def _call(self, method, **fields):
        values = {
            name: encode(self.table, value) if isinstance(value, dict | None) else value
            for name, value in fields.items()
        }
        return self.provider.call(method, type_name=self.type_name, **values)

    def refresh(self):
        if self.state is not None:
            response = self._call("ReadResource", current_state=self.state, private=self.private)
            self.state = decode(self.table, response.new_state)
        return self.state

    def plan(self, config):
        if config is not None:
            self._call("ValidateResourceConfig", config=config)
            self.refresh()  # as in a destroy, a delete is planned without one
        self.planning = self._call(
            "PlanResourceChange", prior_state=self.state, config=config, prior_private=self.private
        )
        return decode(self.table, self.planning.planned_state)

    def changes(self, config):
        """The attributes that a plan shows as changing."""
        return {name for name, value in self.plan(config).items() if value != self.state[name]}

    def apply(self, config):
        planned = self.plan(config)
        assert not self.planning.requires_replace
        if planned != self.state:
            response = self._call(
                "ApplyResourceChange",
                prior_state=self.state,
                planned_state=planned,
                planned_private=self.planning.planned_private,
            )
            self.state, self.private = decode(self.table, response.new_state), response.private
            assert is_known(self.state)
            assert all(
                self.state[name] == value for name, value in (planned or {}).items() if is_known(value)
            )

    def import_(self, identifier):
        (found,) = self._call("ImportResourceState", id=identifier).imported_resources
        self.state, self.private = decode(self.table, found.state), found.private
        return self

    def move(self, attributes, source_type=None, source="registry.terraform.io/hashicorp/aws"):
        response = self.provider.call(
            "MoveResourceState",
            source_provider_address=source,
            source_type_name=source_type or self.type_name.replace("batchwright_", "aws_batch_"),
            source_state=pb.RawState(json=json.dumps(attributes).encode()),
            target_type_name=self.type_name,
        )
        self.state, self.private = decode(self.table, response.target_state), response.target_private
        return self
