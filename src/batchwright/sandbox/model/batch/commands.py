"""How long a job's command takes, and how it ends. Nothing is ever run.

Only `sleep`, `exit` and `false` have an effect, and only where a shell is sure to reach them. Any other
command succeeds at once.
"""

import re
import shlex
from collections.abc import Iterator, Sequence

_SHELL = re.compile(r"(?:\S*/)?(?:ba|da|a|z)?sh")
_RUNS_A_SCRIPT = re.compile(r"-\w*c")
_DURATION = re.compile(r"(\d+(?:\.\d+)?)([smhd]?)")
_UNITS = {"": 1, "s": 1, "m": 60, "h": 3600, "d": 86400}
_OPENS = {"if": "fi", "while": "done", "until": "done", "for": "done", "case": "esac", "{": "}", "(": ")"}
_LEADS_A_COMMAND = ("then", "else", "elif", "do", "!")
_TOKEN = re.compile(
    r"""&&|\|\||[;\n()]|#[^\n]*|(?:\\.|'[^']*'|"(?:\\.|[^"\\])*"|(?!&&|\|\|)[^\s;()])+""", re.S
)
_TESTS = ("[", "[[", "test")


def outcome(words: Sequence[str]) -> tuple[float, int]:
    """The seconds and the exit code."""
    seconds = 0.0
    for program, *arguments in _sure_to_run(words):
        argument = arguments[0] if len(arguments) == 1 else ""
        if program.rpartition("/")[2] == "sleep" and (duration := _DURATION.fullmatch(argument)):
            seconds += float(duration[1]) * _UNITS[duration[2]]
        elif program == "exit" and argument.isdecimal():
            return seconds, int(argument) % 256
        elif program.rpartition("/")[2] == "false" and not arguments:
            return seconds, 1
    return seconds, 0


def _sure_to_run(words: Sequence[str]) -> Iterator[Sequence[str]]:
    if words[2:] and _SHELL.fullmatch(words[0]) and _RUNS_A_SCRIPT.fullmatch(words[1]):
        for command in _unconditional(words[2]):
            yield from _sure_to_run(words[4:] if command == ["exec", "$@"] else command)
    elif words:
        yield words


def _unconditional(script: str) -> Iterator[list[str]]:
    """The simple commands outside any block, but for those that follow `||`, or a test and `&&`."""
    closers: list[str] = []
    command: list[str] = []
    is_conditional = False
    for token in (*_TOKEN.findall(script), "\n"):
        if token.startswith("#") or (token in _LEADS_A_COMMAND and not command):
            continue
        if token in (";", "\n", "&&", "||"):
            if command and not closers and not is_conditional:
                yield [_unquoted(word) for word in command]
            is_a_test = bool(command) and command[0] in _TESTS
            is_conditional = token == "||" or (token == "&&" and (is_conditional or is_a_test))
            command = []
        elif token == "(" or (token in _OPENS and not command):
            closers.append(_OPENS[token])
            command = []
        elif closers[-1:] == [token] and (token == ")" or not command):
            closers.pop()
            command = []
        else:
            command.append(token)


def _unquoted(word: str) -> str:
    try:
        return "".join(shlex.split(word))
    except ValueError:  # a quotation that is never closed
        return word
