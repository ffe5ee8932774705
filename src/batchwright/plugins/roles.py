"""The roles that a provider assumes. They are renewed before they expire: a drain can outlast a session."""

from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path

from botocore import credentials
from botocore.session import Session

from batchwright.model.problems import BatchwrightError
from batchwright.model.values import Json


@dataclass(frozen=True, repr=False)  # it may hold a token or an external id
class AssumedRole:
    """`options` are the rest of STS's request, where an empty value is unset.

    A role with a web identity token, or a file that holds one, needs no other credentials.
    """

    arn: str
    duration: timedelta | None
    options: Json
    token: str | None = None
    token_file: str | None = None

    def request(self) -> Json:
        given = {**self.options, "DurationSeconds": self.duration and round(self.duration.total_seconds())}
        return {"RoleSessionName": "batchwright", **{key: value for key, value in given.items() if value}}

    def read_token(self) -> str:
        """The file is read at each renewal, because whoever issues the token replaces it."""
        try:
            return self.token or Path(self.token_file or "").expanduser().read_text().strip()
        except OSError as error:
            cause = f"The web identity token's file cannot be read: {error.strerror}"
            raise BatchwrightError(cause, "Check the provider's `web_identity_token_file`.") from None


class RoleCredentials(credentials.CredentialProvider):
    METHOD = "assume-role"

    def __init__(self, source: Session, role: AssumedRole) -> None:
        self._fetcher: credentials.BaseAssumeRoleCredentialFetcher
        if role.token or role.token_file:
            self._fetcher = credentials.AssumeRoleWithWebIdentityCredentialFetcher(
                source.create_client, role.read_token, role.arn, role.request()
            )
        elif source_credentials := source.get_credentials():
            self._fetcher = credentials.AssumeRoleCredentialFetcher(
                source.create_client, source_credentials, role.arn, role.request()
            )
        else:
            cause = "No AWS credentials were found to assume the role with"
            raise BatchwrightError(cause, "Sign in again, or set the provider's `profile`.")

    def load(self) -> credentials.Credentials:
        return credentials.DeferredRefreshableCredentials(self._fetcher.fetch_credentials, self.METHOD)
