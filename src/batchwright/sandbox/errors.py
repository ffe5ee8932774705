"""The two ways in which a call can go wrong for its caller."""


class AwsError(Exception):
    """An error reply. The model raises it to refuse a call, and a callback to inject a fault."""

    def __init__(self, code: str, message: str = "", status: int = 400) -> None:
        super().__init__(f"{code}: {message}")
        self.code = code
        self.message = message
        self.status = status


class LostReply(Exception):
    """Raised by a callback to drop the connection instead of replying."""


def validation_error(message: str) -> AwsError:
    return AwsError("ValidationException", message)


def not_modelled(what: str) -> AwsError:
    # The status is 400, so that no SDK retries the call.
    return AwsError("NotModelledBySandbox", f"The sandbox does not model {what}.")
