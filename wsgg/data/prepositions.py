"""English prepositions, by which the parser finds relations and a new word gets its role."""

# Taggers take these for adverbs, adjectives, nouns or verbs.
MISTAGGED = frozenset(
    """above across against along alongside amid among amongst around atop behind below beneath
    beside besides between beyond down in inside near off on onto out outside over past through
    under underneath up upon""".split()  # noqa: SIM905
)
ALL = MISTAGGED | {"at", "by", "for", "from", "into", "of", "to", "with"}
