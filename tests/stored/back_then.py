"""`firelane`, with its clock put back by SECONDS_AGO, so that nothing in a stored folder expires."""

import os
import runpy
import time

ago, clock = int(os.environ["SECONDS_AGO"]), time.time_ns
time.time_ns = lambda: clock() - ago * 10**9
time.time = lambda: time.time_ns() / 1e9
runpy.run_module("firelane_cli", run_name="__main__")
