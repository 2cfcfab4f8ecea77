"""A team's own functions. The harness puts this folder, with its entry points, on the services' path."""

import asyncio
import os
import signal


def add(a, b):
    return {"sum": a + b}


async def add_later(a, b, context):
    context.log(f"Attempt {context.attempt}")
    return {"sum": a + b}


def divide(a, b):
    return a / b


def first_of(items):
    return next(iter(items))


async def give_up():
    raise asyncio.CancelledError


def no_number():
    return {"mean": float("nan")}


def crash():
    os.kill(os.getpid(), signal.SIGKILL)
