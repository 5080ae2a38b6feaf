"""The web page: action -> state -> request -> result -> snapshot. `controller.py` describes the cycle."""
