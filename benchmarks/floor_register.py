"""The least that a new image needs: load the YAML, list the definitions, and register each on 16 threads."""

import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import botocore.session
import yaml
from botocore.config import Config

stack = yaml.load(Path(sys.argv[1]).read_text(), Loader=yaml.CSafeLoader)
batch = botocore.session.get_session().create_client("batch", config=Config(max_pool_connections=16))
pages = batch.get_paginator("describe_job_definitions").paginate(status="ACTIVE", maxResults=100)
print(sum(len(page["jobDefinitions"]) for page in pages))


def register(name: str) -> None:
    definition = stack["jobDefinitions"][name]
    container = definition["containerProperties"]
    container["image"] = sys.argv[2]
    for requirement in container["resourceRequirements"]:
        requirement["value"] = str(requirement["value"])
    batch.register_job_definition(jobDefinitionName=name, tags=stack["tags"], **definition)


with ThreadPoolExecutor(16) as pool:
    list(pool.map(register, stack["jobDefinitions"]))
