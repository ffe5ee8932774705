"""Templates on disk: one file, or the stacks of a `cdk.out` folder (CF27)."""

from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

from batchwright.foreign.cloudformation.documents import LARGEST_TEMPLATE, parse_template
from batchwright.foreign.cloudformation.sources import CfnSource
from batchwright.foreign.planned import Location
from batchwright.model.problems import BatchwrightError
from batchwright.model.values import Json
from batchwright.parsing.marked import load_json
from batchwright.parsing.text import read_text

_SYNTHESISE = "Give the folder that `cdk synth` writes, cdk.out."
_DEEPEST_STAGE = 10

Fetch = Callable[[Any], str]  # takes an S3 location


def nothing_remote(location: Any) -> str:
    raise BatchwrightError("it is in S3", "Name a local file there, or check online, with --stack.")


class Folder:
    """Where a template's neighbours are. `assets` are CDK's files, by their keys in S3."""

    def __init__(self, directory: Path, fetch: Fetch, assets: Mapping[str, Path]) -> None:
        self._directory = directory
        self._fetch = fetch
        self._assets = assets

    def source(self, text: str, place: str, *, is_from_cdk: bool = False, **known: Any) -> CfnSource:
        template = parse_template(text, place, is_from_cdk=is_from_cdk)
        return CfnSource(place, template, nested=self._nested, text_at=self.text_at, **known)

    def text_at(self, location: Any) -> str:
        path = self._path(location)
        return read_text(path, LARGEST_TEMPLATE) if path else self._fetch(location)

    def _path(self, location: Any) -> Path | None:
        key = str(location.get("Key") if isinstance(location, dict) else location)
        if isinstance(location, str) and "://" not in location:
            return self._directory / location
        return self._assets.get(key.rpartition("/")[2])

    def _nested(self, logical_id: str, url: Any) -> CfnSource:
        path = self._path(url)
        folder = Folder(path.parent, self._fetch, self._assets) if path else self
        return folder.source(
            self.text_at(url), str(path or f"the template of {logical_id}"), file=path and path.resolve()
        )


def sources_at(path: Path, fetch: Fetch, text: str | None) -> list[CfnSource]:
    """`text` is the file's, if it has been read already."""
    if text is None and path.is_dir():
        try:
            found = list(_stacks(path, fetch, 0))
        except (LookupError, TypeError, AttributeError, ValueError):
            raise _not_from_cdk("its manifests are not complete", path) from None
        if not found:
            raise _not_from_cdk("it holds no stack", path)
        return found
    text = read_text(path, LARGEST_TEMPLATE) if text is None else text
    beside = path.with_name(path.name.replace(".template.json", ".assets.json")) if path.name else path
    assets = _assets(beside) if beside != path and beside.is_file() else {}
    return [Folder(path.parent, fetch, assets).source(text, str(path), file=path.resolve())]


def _not_from_cdk(cause: str, path: Path) -> BatchwrightError:
    return BatchwrightError(cause, _SYNTHESISE, str(path))


def _json(path: Path) -> Json:
    found: Json = load_json(read_text(path), str(path), _SYNTHESISE)
    return found


def _assets(manifest: Path) -> dict[str, Path]:
    try:
        return {
            destination["objectKey"].rpartition("/")[2]: manifest.parent / asset["source"]["path"]
            for asset in _json(manifest).get("files", {}).values()
            for destination in asset["destinations"].values()
            if "path" in asset["source"]
        }
    except (LookupError, TypeError, AttributeError):
        raise _not_from_cdk("this is not CDK's list of assets", manifest) from None


def _stacks(directory: Path, fetch: Fetch, depth: int) -> Iterator[CfnSource]:
    if not (directory / "manifest.json").is_file():
        raise _not_from_cdk("this folder has no manifest.json", directory)
    artifacts = _json(directory / "manifest.json").get("artifacts", {})

    def of_type(wanted: str) -> Iterator[tuple[str, Json]]:
        return ((key, one) for key, one in artifacts.items() if one["type"] == wanted)

    assets: dict[str, Path] = {}
    for _, artifact in of_type("cdk:asset-manifest"):
        assets |= _assets(directory / artifact["properties"]["file"])
    for key, artifact in of_type("aws:cloudformation:stack"):
        settings = artifact["properties"]
        account, region = artifact.get("environment", "aws://unknown/unknown").split("/")[2:4]
        file = directory / settings["templateFile"]
        yield Folder(directory, fetch, assets).source(
            read_text(file, LARGEST_TEMPLATE),
            str(file),
            is_from_cdk=True,
            file=file.resolve(),
            name=str(settings.get("stackName", key)),
            location=Location(*(None if part.startswith("unknown") else part for part in (account, region))),
            tags=dict(settings.get("tags", {})),
        )
    for _, artifact in of_type("cdk:cloud-assembly") if depth < _DEEPEST_STAGE else ():  # a Stage
        yield from _stacks(directory / artifact["properties"]["directoryName"], fetch, depth + 1)
