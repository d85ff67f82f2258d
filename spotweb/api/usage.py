from spotweb.api.base import ViewSet


class Usage(ViewSet):
    pass
