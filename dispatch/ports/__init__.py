"""What dispatch needs from storage and from metrics.

A store method is one transaction and blocks. One that takes a claim changes nothing once the claim's
lease has run out. One that takes a sequence returns a sequence in the same order. Any of them
may raise `StoreUnavailable`.
"""
