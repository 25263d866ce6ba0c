#!/usr/bin/env python3
"""Plays `vllm serve` and `vllm bench serve`, so that the manual's script for servers can run without a GPU.

The server is as fast as the stand-in job that STANDIN_JOB names. With STANDIN_P99_RISES, its slowest requests pay for
any gain.
"""

import argparse
import os
import re
import subprocess
import urllib.request
from http.server import BaseHTTPRequestHandler, HTTPServer


def measure_job() -> str:
    output = subprocess.check_output([os.environ["STANDIN_JOB"]], text=True)
    (throughput,) = re.findall(r"(\S+) steps/s", output)
    (gain,) = re.findall(r"true gain: (\S+)", output)
    p99_millis = 120 if "STANDIN_P99_RISES" in os.environ and float(gain) > 0 else 80
    return f"Successful requests: 500\nOutput token throughput (tok/s):  {throughput}\nP99 TTFT (ms):  {p99_millis:.2f}"


def serve(port: int) -> None:
    figures = measure_job().encode()

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self) -> None:
            self.send_response(200)
            self.end_headers()
            self.wfile.write(figures)

    HTTPServer(("127.0.0.1", port), Handler).serve_forever()


def bench(port: int) -> None:
    with urllib.request.urlopen(f"http://127.0.0.1:{port}/") as response:
        print(response.read().decode())


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("command", choices=["serve", "bench"])
    parser.add_argument("--port", type=int, required=True)
    arguments, _ = parser.parse_known_args()
    {"serve": serve, "bench": bench}[arguments.command](arguments.port)
