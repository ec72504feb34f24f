"""Lattices in HTK's Standard Lattice Format, one after another."""

from senone.interfaces import Format, Hypothesis

NO_WORD = "!NULL"


class Slf(Format):
    needs_lattices = True

    def render(self, hypothesis: Hypothesis) -> str:
        """A long recording's lattices are joined. `a` is an arc's whole log weight."""
        nodes, links = list[str](), list[str]()
        for lattice in hypothesis.lattices:
            first, words = len(nodes), [_escaped(word) or NO_WORD for word in lattice.words]
            links += [f"S={first - 1} E={first} W={NO_WORD} a=0"] if first else []
            nodes += [f"t={time:.3f}" for time in lattice.times.tolist()]
            links += [
                f"S={first + source} E={first + target} W={words[word]} a={-cost:.3f}"
                for source, target, word, cost in lattice.arcs.tolist()
            ]
        lines = [
            "VERSION=1.0",
            f"UTTERANCE={_escaped(hypothesis.id)}",
            f"N={len(nodes)} L={len(links)}",
        ]
        lines += [f"I={number} {node}" for number, node in enumerate(nodes)]
        lines += [f"J={number} {link}" for number, link in enumerate(links)]
        return "\n".join(lines) + "\n"


def _escaped(text: str) -> str:
    plain = "_".join(text.replace("\\", "\\\\").split())
    return "\\" + plain if plain.startswith(("'", '"')) else plain
