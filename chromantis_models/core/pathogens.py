"""Which respiratory pathogen a name speaks of."""

import re

SYNDROME = "respiratory illness"
WORDS = {
    SYNDROME: r"ili|s?ari|influenza like|respiratory (illness|infection)s?",
    "flu": r"flu|influenza",
    "covid": r"covid(19)?|sars",
    "rsv": r"rsv",
}


def pathogen_of(name: str) -> str | None:
    """The respiratory pathogen that a name mentions, if any."""
    words = re.sub(r"[\W_]+", " ", name.casefold())
    return next((pathogen for pathogen, pattern in WORDS.items() if re.search(rf"\b({pattern})\b", words)), None)
