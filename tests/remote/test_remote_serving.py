"""`deepwood serve` on a remote model."""

import io
import json
import signal
import subprocess
import urllib.request

import numpy as np


def test_the_server_follows_an_overwrite_and_logs_no_secret(relay, forest, other_forest, cli):
    location = relay.put("m.wood", forest.data)
    command = [cli.program, "serve", location, "--port", "0", "--poll", "0"]
    lines = []

    def wait_for(word):
        for line in server.stderr:
            lines.append(line)
            if word in line:
                return json.loads(line)
        raise AssertionError(lines)

    def check(one):
        body = "\n".join(",".join(map(str, row)) for row in one.rows[:5]).encode()
        headers = {"Content-Type": "text/csv", "Accept": "text/csv"}
        with urllib.request.urlopen(
            urllib.request.Request(f"{url}/invocations", body, headers), timeout=60
        ) as reply:
            answers = np.genfromtxt(io.BytesIO(reply.read()))
        np.testing.assert_array_equal(answers[-5:], one.answers[:5])

    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        try:
            url = wait_for("listening")["url"]
            check(forest)
            relay.put("m.wood", other_forest.data)
            server.send_signal(signal.SIGHUP)
            wait_for("loaded")
            check(other_forest)
            relay.upstream.delete("m.wood")
            server.send_signal(signal.SIGHUP)
            assert "404" in wait_for("refused")["cause"]
            check(other_forest)
        finally:
            server.kill()
    assert "hush" not in "".join(lines).lower()
