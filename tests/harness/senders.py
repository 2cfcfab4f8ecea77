import hmac
import time


def native_headers(secret, body, timestamp=None):
    stamp = str(int(time.time() if timestamp is None else timestamp))
    signature = hmac.new(secret.encode(), stamp.encode() + b"." + body, "sha256").hexdigest()
    return {
        "content-type": "application/json",
        "x-webhook-timestamp": stamp,
        "x-webhook-signature": signature,
    }
