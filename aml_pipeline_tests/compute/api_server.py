"""Stands in for the Kubernetes API server: it keeps each job and runs its command here."""

import json
import os
import threading
from contextlib import ExitStack, contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer

import yaml

from aml_pipeline_tests.forks import forked


@contextmanager
def api_server(kubeconfig):
    """Writes `kubeconfig`, and yields the paths and specs of the jobs that were created."""
    jobs, pods = [], {}

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            job = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            jobs.append((self.path, job))
            (container,) = job["spec"]["template"]["spec"]["containers"]
            given = {entry["name"]: entry["value"] for entry in container["env"]}
            own = {name: v for name, v in os.environ.items() if not name.startswith("AML_")}
            program, *arguments = container["args"]
            pod = forked(program, arguments, own | given | {"CUDA_VISIBLE_DEVICES": ""})
            pods[job["metadata"]["name"]] = stack.enter_context(pod)
            self.answer(job)

        def do_GET(self):
            code = pods[self.path.split("/")[7]].poll()
            self.answer({"status": {{None: "active", 0: "succeeded"}.get(code, "failed"): 1}})

        def answer(self, body):
            self.send_response(200)
            self.send_header("Content-Type", "application/json")
            self.end_headers()
            self.wfile.write(json.dumps(body).encode())

    with ExitStack() as stack, HTTPServer(("127.0.0.1", 0), Handler) as server:
        cluster = {"server": f"http://127.0.0.1:{server.server_port}"}
        document = {
            "clusters": [{"name": "test", "cluster": cluster}],
            "contexts": [{"name": "test", "context": {"cluster": "test"}}],
            "current-context": "test",
        }
        kubeconfig.write_text(yaml.safe_dump(document))
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield jobs
        server.shutdown()
