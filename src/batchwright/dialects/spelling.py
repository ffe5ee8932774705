"""From Python's and Terraform's spelling of a name to that of AWS, Pulumi and our JSON."""

import re


def camel(name: str) -> str:
    return re.sub(r"_(.)", lambda letter: letter[1].upper(), name)
