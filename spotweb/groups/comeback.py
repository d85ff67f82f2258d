def retry() -> None:
    pass
