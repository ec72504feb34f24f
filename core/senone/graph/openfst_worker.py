"""The child process that optimises a ConstFst file in place: FILE MAX_STATES SUM_PATHS."""

import sys


def main(path: str, max_states: str, sum_paths: str) -> None:
    import kaldifst

    stored = kaldifst.StdConstFst.read(path)
    if stored is None:
        sys.exit("it could not read the graph")
    fst = kaldifst.StdVectorFst(stored)
    del stored
    kaldifst.connect(fst)
    if fst.num_states:
        kaldifst.arcsort(fst)
        if kaldifst.determinize_star(fst, max_states=int(max_states), use_log=sum_paths == "1"):
            sys.exit(f"it grew past {max_states} states")
        kaldifst.minimize_encoded(fst)
    if not kaldifst.StdConstFst(fst).write(path):
        sys.exit("it could not write the graph")


if __name__ == "__main__":
    main(*sys.argv[1:])
