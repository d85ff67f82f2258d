from functools import partial
from typing import Any

from rest_framework.request import Request

from spotweb.api import idempotency
from spotweb.wire import views


class ViewSet(views.ViewSet):
    def initial(self, request: Request, *args: Any, **kwargs: Any) -> None:
        super().initial(request, *args, **kwargs)
        handler = getattr(self, "post", None)
        if handler and request.method == "POST" and idempotency.HEADER in request.headers:
            self.post = lambda *args, **kwargs: idempotency.once(
                request, self.access, partial(handler, *args, **kwargs)
            )
