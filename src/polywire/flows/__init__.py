"""What a call does, step by step, written once for sync and async.

A flow is a generator. It yields effects, which a driver performs, and does no I/O itself.
"""
