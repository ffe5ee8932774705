import gzip

import pytest

from batchwright.model.problems import BatchwrightError
from batchwright.parsing.text import MIB, decode, read_text

TEXT = "a: é😀\nb: 2\n"


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("mark", ["", "\ufeff"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be"])
def test_every_encoding_gives_the_same_text(encoding, mark, newline):
    assert decode((mark + TEXT.replace("\n", newline)).encode(encoding), "f") == TEXT


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (TEXT.replace("😀", "").encode("cp1252"), "f:1: byte 0xE9 is not valid UTF-8"),
        (b"PK\x03\x04rest", "f: this is a zip archive"),
        (gzip.compress(b"a: 1"), "f: this is a gzip archive"),
        (b"\x7fELF\x02\x01\x00\x00\xff", "f: this is a binary file"),
        (b"a" * (MIB + 1), "f: the file is larger than the limit of 1 MiB"),
    ],
    ids=range(5),
)
def test_what_is_not_text_is_refused(data, message):
    with pytest.raises(BatchwrightError, match=message):
        decode(data, "f", MIB)


@pytest.mark.parametrize(
    ("name", "message"), [("gone", "no such file"), (".", "directory"), ("\0", "cannot be read")]
)
def test_a_bad_path_is_explained(tmp_path, name, message):
    with pytest.raises(BatchwrightError, match=message):
        read_text(tmp_path / name)
