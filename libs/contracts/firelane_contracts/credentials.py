"""Which of a sender's headers and query parameters are credentials, and so are never stored."""

import re
from functools import lru_cache

_CREDENTIAL = re.compile(
    r"auth(?!or(?!i[sz]))|cookie|signature|hmac|token|secret|passw|passphrase|credential|jwt|assertion|oidc"
    r"|(api|access|private|subscription|functions?|license|app|client|webhook|security).?key"
    r"|(^|[^a-z])(sig|pwd|pass|session(.?id)?)($|[^a-z])|^(x.)?key$"
)


@lru_cache(maxsize=1024)
def is_credential(name: str) -> bool:
    return _CREDENTIAL.search(name.lower()) is not None
