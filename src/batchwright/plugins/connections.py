"""A provider's settings, and the engine that they give for each region."""

import re
import threading
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from datetime import timedelta
from typing import Any

from botocore import credentials
from botocore.exceptions import BotoCoreError
from botocore.session import Session

from batchwright.aws.client import Aws
from batchwright.aws.errors import translate
from batchwright.model import service_models as models
from batchwright.model.desired import Retention
from batchwright.model.problems import BatchwrightError, Problem
from batchwright.model.values import Unknown
from batchwright.plugins.single import SingleResources
from batchwright.plugins.when_busy import WhenBusy
from batchwright.stackfile import settings as stack_settings
from batchwright.stackfile.nodes import Node, node_of
from batchwright.stackfile.reader import Reader
from batchwright.stackfile.report import Report

_LABEL = re.compile(r"[A-Za-z0-9_.-]{1,128}")


@dataclass(frozen=True)
class AssumedRole:
    arn: str
    session_name: str | None = None
    external_id: str | None = None
    duration: timedelta | None = None


@dataclass(frozen=True)
class ProviderSettings:
    """None leaves it to the SDK's usual chain. `stack` tells apart configurations that share a region."""

    region: str | None = None
    profile: str | None = None
    roles: tuple[AssumedRole, ...] = ()  # each is assumed with the one before it
    default_tags: Mapping[str, Any] | Unknown = field(default_factory=dict)
    retention: Retention = field(default_factory=Retention)
    stack: str | None = None
    ignored_tags: frozenset[str] = frozenset()
    when_busy: WhenBusy = WhenBusy.FAIL
    allowed_accounts: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        if self.stack and not _LABEL.fullmatch(self.stack):
            remedy = "Use up to 128 letters, digits, dots, hyphens and underscores."
            raise BatchwrightError(Problem("The stack label is not valid", remedy, "stack"))


def read_retention(given: Mapping[str, Any]) -> Retention:
    """The keys of `retention`, by the stack file's rules; None is unset. Raises BatchwrightError."""
    report = Report("retention")
    node = node_of(dict(given), Node(None, "retention", 0))
    retention = stack_settings.read_retention(Reader(report), node)
    report.finish()
    return retention


def read_ignored_tags(keys: Iterable[str] | None, prefixes: Iterable[str] | None) -> frozenset[str]:
    """The AWS provider's two lists, by the stack file's rules. Raises BatchwrightError."""
    patterns = [*filter(None, keys or ()), *(f"{prefix}*" for prefix in prefixes or () if prefix)]
    report = Report("ignoreTags")
    found = stack_settings.read_ignored_tags(Reader(report), node_of(patterns, Node(None, "ignoreTags", 0)))
    report.finish()
    return found


class Connections:
    """Safe to call from many threads. Nothing is read until it is needed; setting `stop` ends every call.

    `prefix` is TERRAFORM_STACK or PULUMI_STACK.
    """

    def __init__(self, prefix: str, settings: ProviderSettings, stop: threading.Event) -> None:
        self.settings = settings
        self._stack = f"{prefix}:{settings.stack}" if settings.stack else prefix
        self._stop = stop
        self._lock = threading.RLock()
        self._default_region: str | None = None
        self._by_region: dict[str, SingleResources] = {}

    def region(self, own: str | None = None) -> str:
        """A resource's own region, or else the provider's. Raises BatchwrightError if there is none."""
        if own:
            return own
        with self._lock:
            if self._default_region is None:
                try:
                    aws = Aws(region=self.settings.region, profile=self.settings.profile)
                    self._default_region = aws.region
                except BatchwrightError as error:
                    remedy = "Check the provider's `region` and `profile`, or AWS_REGION and AWS_PROFILE."
                    raise BatchwrightError(Problem(error.problems[0].cause, remedy)) from error
            return self._default_region

    def resources(self, own_region: str | None = None) -> SingleResources:
        with self._lock:
            region = self.region(own_region)
            if region not in self._by_region:
                aws = Aws(region=region, session=self._session(region), stop=self._stop)
                self._by_region[region] = SingleResources(
                    aws,
                    self._stack,
                    self.settings.retention,
                    self.settings.ignored_tags,
                    when_busy=self.settings.when_busy,
                    allowed_accounts=self.settings.allowed_accounts,
                )
            return self._by_region[region]

    def _session(self, region: str) -> Session:
        session = self._plain_session(region)
        try:
            for role in self.settings.roles:
                source, session = session, self._plain_session(region)
                resolver = credentials.CredentialResolver([_RoleCredentials(source, role)])
                session.register_component("credential_provider", resolver)
        except BotoCoreError as error:
            raise translate(error, "sts:AssumeRole") from error
        return session

    def _plain_session(self, region: str) -> Session:
        session = Session(profile=self.settings.profile)
        session.register_component("data_loader", models.loader())
        session.set_config_variable("region", region)
        return session


class _RoleCredentials(credentials.CredentialProvider):
    """Renewed before they expire: a drain can outlast a role's session."""

    METHOD = "assume-role"

    def __init__(self, source: Session, role: AssumedRole) -> None:
        source_credentials = source.get_credentials()
        if source_credentials is None:
            cause = "No AWS credentials were found to assume the role with"
            raise BatchwrightError(Problem(cause, "Sign in again, or set the provider's `profile`."))
        options = {
            "RoleSessionName": role.session_name or "batchwright",
            "ExternalId": role.external_id,
            "DurationSeconds": role.duration and round(role.duration.total_seconds()),
        }
        self._fetcher = credentials.AssumeRoleCredentialFetcher(
            source.create_client, source_credentials, role.arn, {k: v for k, v in options.items() if v}
        )

    def load(self) -> credentials.Credentials:
        return credentials.DeferredRefreshableCredentials(self._fetcher.fetch_credentials, self.METHOD)
