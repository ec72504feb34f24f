import atexit
import gc


def main() -> None:
    # Importing Numba makes so many objects that collecting among them, at the start and again at
    # exit, would be a fifth of the time to decode a short file.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    from senone.cli.app import run

    run()


if __name__ == "__main__":
    main()
