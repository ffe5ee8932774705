"""The least that any plan must do: compose the YAML with libyaml, and list the definitions with botocore."""

import sys
from pathlib import Path

import botocore.session
import yaml

yaml.compose(Path(sys.argv[1]).read_text(), Loader=yaml.CSafeLoader)
batch = botocore.session.get_session().create_client("batch")
pages = batch.get_paginator("describe_job_definitions").paginate(status="ACTIVE", maxResults=100)
print(sum(len(page["jobDefinitions"]) for page in pages))
