"""A worker that the leader starts on its own machine."""

import json
import os
import sys
import threading

import senone
from senone.errors import SenoneError


def follow_leader_out() -> None:
    """Its end of this pipe closes when it dies, even before the team has met."""
    os.read(0, 1)
    os._exit(1)


if __name__ == "__main__":
    threading.Thread(target=follow_leader_out, daemon=True).start()
    try:
        senone.train(**json.loads(sys.argv[1]))
    except SenoneError as error:
        sys.exit(str(error))
