from spotweb.api.base import ViewSet


class Webhooks(ViewSet):
    pass
