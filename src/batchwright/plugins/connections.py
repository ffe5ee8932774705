"""A provider's settings, and the engine that they give for each region."""

import re
import threading
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from datetime import timedelta
from pathlib import Path
from typing import Any

from botocore import credentials
from botocore.config import Config
from botocore.exceptions import BotoCoreError
from botocore.session import Session

from batchwright.aws.client import Aws
from batchwright.aws.errors import translate
from batchwright.model import service_models as models
from batchwright.model.desired import Retention
from batchwright.model.durations import parse_duration
from batchwright.model.problems import BatchwrightError
from batchwright.model.timing import DEFAULT_WAIT
from batchwright.model.values import Unknown
from batchwright.operations.single.resources import SingleResources
from batchwright.operations.single.when_busy import WhenBusy
from batchwright.parsing.nodes import Node, node_of
from batchwright.parsing.reader import Reader
from batchwright.parsing.report import Report
from batchwright.plugins.roles import AssumedRole, RoleCredentials
from batchwright.stackfile import settings as stack_settings

_LABEL = re.compile(r"[A-Za-z0-9_.-]{1,128}")


@dataclass(frozen=True, repr=False)
class Keys:
    access_key: str
    secret_key: str
    token: str | None = None


@dataclass(frozen=True)
class ProviderSettings:
    """A setting that is None is left to the SDK. `stack` tells apart configurations in one region."""

    region: str | None = None
    profile: str | None = None
    roles: tuple[AssumedRole, ...] = ()  # each is assumed with the one before it
    default_tags: Mapping[str, Any] | Unknown = field(default_factory=dict)
    retention: Retention = field(default_factory=Retention)
    stack: str | None = None
    ignored_tags: frozenset[str] = frozenset()
    when_busy: WhenBusy = WhenBusy.FAIL
    wait: timedelta = DEFAULT_WAIT
    allowed_accounts: tuple[str, ...] = ()
    forbidden_accounts: tuple[str, ...] = ()
    keys: Keys | None = None
    config_file: str | None = None
    credentials_file: str | None = None
    endpoints: Mapping[str, str] = field(default_factory=dict)  # by botocore's name for the service
    sts_region: str | None = None
    ca_bundle: str | None = None
    fips: bool = False
    dual_stack: bool = False

    def __post_init__(self) -> None:
        if self.stack and not _LABEL.fullmatch(self.stack):
            remedy = "Use up to 128 letters, digits, dots, hyphens and underscores."
            raise BatchwrightError("The stack label is not valid", remedy, "stack")


def read_retention(given: Mapping[str, Any]) -> Retention:
    """The keys of `retention`, by the stack file's rules; None is unset. Raises BatchwrightError."""
    report = Report("retention")
    node = node_of(dict(given), Node(None, "retention", 0))
    retention = stack_settings.read_retention(Reader(report), node)
    report.finish()
    return retention


def read_wait(given: object) -> timedelta:
    """Raises BatchwrightError."""
    try:
        return parse_duration(str(given)) if given else DEFAULT_WAIT
    except ValueError:
        remedy = "Write a number and a unit, such as 90s, 30m or 1h30m."
        raise BatchwrightError("wait is not a duration", remedy, "wait") from None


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
        self.complaints: set[str] = set()  # in AWS's own words, which may repeat an argument's value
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
                    aws = Aws(region=self.settings.region, session=_Session(self.settings))
                    self._default_region = aws.region
                except BatchwrightError as error:
                    remedy = "Check the provider's `region` and `profile`, or AWS_REGION and AWS_PROFILE."
                    raise BatchwrightError(error.problems[0].cause, remedy) from error
            return self._default_region

    def resources(self, own_region: str | None = None, arn: object = None) -> SingleResources:
        """Raises BatchwrightError if `arn` is in another account than the credentials."""
        with self._lock:
            region = self.region(own_region)
            if region not in self._by_region:
                aws = Aws(region=region, session=self._session(region), stop=self._stop)
                aws.session.register("after-call", self._note_complaints)
                if self.settings.forbidden_accounts and aws.account in self.settings.forbidden_accounts:
                    cause = f"The credentials are for account {aws.account}, which the provider forbids"
                    raise BatchwrightError(cause, "Use credentials for another account.")
                self._by_region[region] = SingleResources(
                    aws,
                    self._stack,
                    self.settings.retention,
                    self.settings.ignored_tags,
                    when_busy=self.settings.when_busy,
                    wait=self.settings.wait,
                    allowed_accounts=self.settings.allowed_accounts,
                )
        self._by_region[region].require_account_of(arn)
        return self._by_region[region]

    def _note_complaints(self, **event: Any) -> None:
        """AWS complains when it refuses a call, and when it says why a resource is INVALID."""
        parsed = event["parsed"]
        resources = (*parsed.get("computeEnvironments", ()), *parsed.get("jobQueues", ()))
        self.complaints.update(
            one.get("statusReason", "") for one in resources if one.get("status") == "INVALID"
        )
        self.complaints.add(parsed.get("Error", {}).get("Message") or "")

    def _session(self, region: str) -> Session:
        session = _Session(self.settings, region)
        if keys := self.settings.keys:
            session.set_credentials(keys.access_key, keys.secret_key, keys.token)
        try:
            for role in self.settings.roles:
                source, session = session, _Session(self.settings, region)
                resolver = credentials.CredentialResolver([RoleCredentials(source, role)])
                session.register_component("credential_provider", resolver)
        except BotoCoreError as error:
            raise translate(error, "sts:AssumeRole") from error
        return session


class _Session(Session):
    """Every client follows the provider's settings, even one that botocore makes to assume a role."""

    def __init__(self, settings: ProviderSettings, region: str | None = None) -> None:
        super().__init__(profile=settings.profile)
        self._settings = settings
        self.register_component("data_loader", models.loader())
        variables = {
            "region": region,
            "config_file": settings.config_file,
            "credentials_file": settings.credentials_file,
            "ca_bundle": settings.ca_bundle and str(Path(settings.ca_bundle).expanduser()),
            "use_fips_endpoint": settings.fips,
            "use_dualstack_endpoint": settings.dual_stack,
        }
        for name, value in variables.items():
            if value:
                self.set_config_variable(name, value)

    def create_client(  # type: ignore[override]
        self, service_name: str, region_name: str | None = None, **options: Any
    ) -> Any:
        if service_name == "sts":
            region_name = self._settings.sts_region or region_name
        if url := self._settings.endpoints.get(service_name):
            # As in the AWS provider, a URL wins over these two. botocore would refuse them together.
            plain = Config(use_fips_endpoint=False, use_dualstack_endpoint=False)
            options |= {"endpoint_url": url, "config": (options.get("config") or plain).merge(plain)}
        return super().create_client(service_name, region_name, **options)
