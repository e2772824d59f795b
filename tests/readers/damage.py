"""Slips of the hand in a text file."""

SLIPS = ["", "", "\t", " ", ",", ";", '"', "\n", "#", ":", "-", ".", "0", "x", "=", "9" * 25, "\t\t", '""', "\xa0"]


def damaged(text, random):
    for _ in range(random.randint(1, 4)):
        start = random.randrange(len(text) + 1)
        text = text[:start] + random.choice(SLIPS) + text[start + random.choice([0, 0, 1, 1, 3, 10, 1000]) :]
    return text
