def reconcile() -> None:
    pass
