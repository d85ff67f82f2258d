SEND = "webhook.send"


def fan_out() -> None:
    pass


def send(subject: str) -> float | None:
    return None


def prune() -> None:
    pass
