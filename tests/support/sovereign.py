def refusals(box):
    return [request.operation for request in box.requests if request.status == 401]
