from dispatch.when.cells import TimeCells


def read_when(cell, now, zone, date_order):
    cells = TimeCells(now, zone, date_order)
    return cells.when(cells.words(cell), cell)
