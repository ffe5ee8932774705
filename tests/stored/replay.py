"""Leaves the sandbox as an earlier release left AWS."""

import json
from pathlib import Path


def stored_by(release):
    return json.loads(Path(__file__).with_name(f"release-{release}.json").read_text())


def replay(sandbox, writes):
    elapsed = 0
    for seconds, service, operation, params in writes:
        sandbox.advance(seconds - elapsed + 0.01)
        elapsed = seconds
        template = sandbox.templates.get("worker")
        text = json.dumps(params).replace("TEMPLATE_ID", template.id if template else "")
        sandbox.call(service, operation, json.loads(text))
    sandbox.advance(5)
