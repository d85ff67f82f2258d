def ViewerMiddleware(get_response):
    return get_response
