from django.http import HttpRequest, HttpResponse


def download(request: HttpRequest, name: str) -> HttpResponse:
    return HttpResponse(status=501)
