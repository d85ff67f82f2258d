from spotweb.api.base import ViewSet


class Groups(ViewSet):
    pass
