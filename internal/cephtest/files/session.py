"""Answers each line of input, a monitor's command, with its JSON on one line."""
import json
import sys

import rados

with rados.Rados(conffile="", conf={"rados_mon_op_timeout": "3", "client_mount_timeout": "5"}) as cluster:
    for line in sys.stdin:
        code, answer, problem = cluster.mon_command(json.dumps({"prefix": line.strip(), "format": "json"}), b"")
        if code:
            sys.exit(f"error {code} {problem}")
        print(json.dumps(json.loads(answer)), flush=True)
