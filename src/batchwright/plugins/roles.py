"""The roles that a provider assumes. They are renewed before they expire: a drain can outlast a session."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import timedelta
from pathlib import Path

from botocore import credentials
from botocore.session import Session

from batchwright.model.problems import BatchwrightError, Problem
from batchwright.model.values import Json


@dataclass(frozen=True)
class AssumedRole:
    """A role with a web identity token, or a file that holds one, needs no other credentials."""

    arn: str
    session_name: str | None = None
    external_id: str | None = field(default=None, repr=False)
    duration: timedelta | None = None
    policy: str | None = None
    policy_arns: tuple[str, ...] = ()
    source_identity: str | None = None
    tags: Mapping[str, str] = field(default_factory=dict)
    transitive_tag_keys: tuple[str, ...] = ()
    token: str | None = field(default=None, repr=False)
    token_file: str | None = None

    def options(self) -> Json:
        options = {
            "RoleSessionName": self.session_name or "batchwright",
            "ExternalId": self.external_id,
            "DurationSeconds": self.duration and round(self.duration.total_seconds()),
            "Policy": self.policy,
            "PolicyArns": [{"arn": arn} for arn in self.policy_arns],
            "SourceIdentity": self.source_identity,
            "Tags": [{"Key": key, "Value": value} for key, value in self.tags.items()],
            "TransitiveTagKeys": list(self.transitive_tag_keys),
        }
        return {key: value for key, value in options.items() if value}

    def read_token(self) -> str:
        """The file is read at each renewal, because whoever issues the token replaces it."""
        try:
            return self.token or Path(self.token_file or "").expanduser().read_text().strip()
        except OSError as error:
            cause = f"The web identity token's file cannot be read: {error.strerror}"
            raise BatchwrightError(
                Problem(cause, "Check the provider's `web_identity_token_file`.")
            ) from None


class RoleCredentials(credentials.CredentialProvider):
    METHOD = "assume-role"

    def __init__(self, source: Session, role: AssumedRole) -> None:
        self._fetcher: credentials.BaseAssumeRoleCredentialFetcher
        if role.token or role.token_file:
            self._fetcher = credentials.AssumeRoleWithWebIdentityCredentialFetcher(
                source.create_client, role.read_token, role.arn, role.options()
            )
        elif source_credentials := source.get_credentials():
            self._fetcher = credentials.AssumeRoleCredentialFetcher(
                source.create_client, source_credentials, role.arn, role.options()
            )
        else:
            cause = "No AWS credentials were found to assume the role with"
            raise BatchwrightError(Problem(cause, "Sign in again, or set the provider's `profile`."))

    def load(self) -> credentials.Credentials:
        return credentials.DeferredRefreshableCredentials(self._fetcher.fetch_credentials, self.METHOD)
