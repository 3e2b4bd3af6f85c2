"""The fault campaign: a real fleet under seeded faults, judged by what its Stations saw.

`script` deals the plans and changes, `havoc` the faults, `campaign` plays both on a `stage`, and
`checker` reads the `evidence`, with `waiting` to say who waited without a reason by the `gauge`'s time.
`breaks` spoils the product on purpose, to show that the checker notices.
"""
