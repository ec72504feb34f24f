def main() -> None:
    from senone.cli.app import run

    run()


if __name__ == "__main__":
    main()
