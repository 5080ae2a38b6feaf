"""The Docker health check: exits with status 0 if the server responds. Usage: healthcheck.py [SERVER_PID]

The address is read from the server's own command line, so the check follows --host, --port and --tls.
"""

import argparse
import http.client
import ssl
import sys
from pathlib import Path

TIMEOUT_SECONDS = 8
LOOPBACK_BY_WILDCARD = {"0.0.0.0": "127.0.0.1", "::": "::1"}


def main(pid="1"):
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
    parser.add_argument("--host", default="127.0.0.1")
    parser.add_argument("--port", type=int, default=7860)
    parser.add_argument("--tls", nargs="*")
    options, _ = parser.parse_known_args(Path("/proc", pid, "cmdline").read_text(errors="replace").split("\0"))
    host = LOOPBACK_BY_WILDCARD.get(options.host, options.host)
    if options.tls:
        # The certificate is for the public name and is often self-signed. The request carries no data.
        context = ssl.create_default_context()
        context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
        connection = http.client.HTTPSConnection(host, options.port, timeout=TIMEOUT_SECONDS, context=context)
    else:
        connection = http.client.HTTPConnection(host, options.port, timeout=TIMEOUT_SECONDS)
    try:
        connection.request("GET", "/")
        status = connection.getresponse().status
    except (OSError, http.client.HTTPException) as error:
        sys.exit(f"No response from {host}, port {options.port}: {error}")
    if status >= 500:
        sys.exit(f"HTTP {status} from {host}, port {options.port}")


if __name__ == "__main__":
    main(*sys.argv[1:])
