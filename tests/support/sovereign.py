from dataclasses import replace


def set_sovereign(box, sovereign):
    """Switch the mode of a running sandbox."""
    station = box._station
    with station.lock:
        station.options = replace(station.options, sovereign=sovereign)


def refusals(box):
    return [request.operation for request in box.requests if request.status == 401]
