"""Rules drawn blindly from a grammar."""

import random

from agent.hypotheses.grammar import Rule


def random_rules(grammar, seed):
    """Short rules are likelier, and personal terms, though few, are drawn half of the time."""
    rng, personal = random.Random(seed), [term for term in grammar.terms if term.personal]
    while True:
        kinds = [personal if rng.random() < 0.5 else grammar.terms for _ in range(1 + (rng.random() < 0.2))]
        terms = {term.family: term for term in map(rng.choice, kinds)}
        least = not any(term.personal for term in terms.values())
        scope = rng.choices(grammar.conditions, k=max(least, (rng.random() < 0.6) + (rng.random() < 0.15)))
        yield Rule(tuple(dict.fromkeys(scope)), tuple(terms.values()))
