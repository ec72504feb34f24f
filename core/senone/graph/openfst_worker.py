"""The child that runs OpenFst: `determinize FILE MAX_STATES SUM_PATHS`, `convert FILE TO`."""

import sys
from pathlib import Path


def determinize(path: str, max_states: str, sum_paths: str) -> None:
    """A ConstFst file, in place."""
    import kaldifst

    stored = kaldifst.StdConstFst.read(path)
    if stored is None:
        sys.exit("it could not read the graph")
    fst = kaldifst.StdVectorFst(stored)
    del stored
    kaldifst.arcsort(fst)
    if kaldifst.determinize_star(fst, max_states=int(max_states), use_log=sum_paths == "1"):
        sys.exit(f"it grew past {max_states} states")
    if not kaldifst.StdConstFst(fst).write(path):
        sys.exit("it could not write the graph")


def convert(path: str, plain_path: str) -> None:
    """To a ConstFst file without symbol tables or padding."""
    import kaldifst

    with Path(path).open("rb") as file:
        is_const = b"const" in file.read(16)
    stored = (kaldifst.StdConstFst if is_const else kaldifst.StdVectorFst).read(path)
    if stored is None:
        sys.exit("it is not a binary FST of the type vector or const, with standard arcs")
    fst = kaldifst.StdVectorFst(stored)
    fst.input_symbols = fst.output_symbols = None
    if not kaldifst.StdConstFst(fst).write(plain_path):
        sys.exit("it could not write a copy")


if __name__ == "__main__":
    {"determinize": determinize, "convert": convert}[sys.argv[1]](*sys.argv[2:])  # type: ignore[operator]
