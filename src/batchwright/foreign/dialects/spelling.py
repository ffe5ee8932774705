"""Between Python's and Terraform's spelling of a name, and that of AWS, Pulumi and our JSON."""

import re


def camel(name: str) -> str:
    return re.sub(r"_(.)", lambda letter: letter[1].upper(), name)


def snake(name: str) -> str:
    return re.sub(r"[A-Z]", lambda capital: "_" + capital[0].lower(), name)
