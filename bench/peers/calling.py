"""A blocking step on kept-alive connections, with none of the layers that requests adds to urllib3."""

import urllib3

from bench.peers.front import HEADERS, outcome

_pool = urllib3.PoolManager(maxsize=1024, retries=False, timeout=30)


def post(url, body):
    response = _pool.urlopen("POST", url, body=body.encode(), headers=HEADERS)
    return outcome(response.status, response.data)
