"""A stand-in for the GraphQL operations by which Pricetrail steers Dagster."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class ScheduleApi:
    def __init__(self):
        self.is_running = True
        self.has_unfinished_run = False
        self.launches = 0
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.api = self
        self.url = f"http://127.0.0.1:{self._server.server_port}"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=[0.02], daemon=True).start()
        return self

    def __exit__(self, *_):
        self.close()

    def close(self):
        self._server.shutdown()
        self._server.server_close()

    def answer(self, query):
        if "launchRun" in query:
            self.launches += 1
            self.has_unfinished_run = True
            return {"result": {"run": {"runId": "run-1"}}}
        if "sensorState" in query:
            return {"result": {"sensorState": {"status": "RUNNING"}}}
        if "mutation" in query:
            self.is_running = "startSchedule" in query
            return {"result": {}}
        state = {"id": "1", "status": "RUNNING" if self.is_running else "STOPPED"}
        runs = [{"runId": "run-1"}] if self.has_unfinished_run else []
        return {"result": {"scheduleState": state}, "runs": {"results": runs}}


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        body = json.dumps({"data": self.server.api.answer(request["query"])}).encode()
        self.send_response(200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass
