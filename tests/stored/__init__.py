"""Data folders as earlier releases left them, one for each schema, which every later release must open.

`python -m tests.stored` adds one for the present schema. Never change or remove one that was released.
Their keys and tokens were made for them alone.
"""
