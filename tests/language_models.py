"""A local server that answers like a language model, and readers of prompts and transcripts."""

import json
import re
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

KEY = "sk-test-0123456789abcdef"


def first_move(prompt):
    return re.search(r"\[.*?\]", prompt.split("Legal moves")[1])[0]


def lines(path):
    return [json.loads(line) for line in path.read_text("utf-8").splitlines()]


def completion(content, finish_reason="stop", **fields):
    choice = {"message": {"role": "assistant", "content": content, **fields}, "finish_reason": finish_reason}
    usage = {"prompt_tokens": 100, "completion_tokens": 10, "completion_tokens_details": {"reasoning_tokens": 4}}
    return 200, {"choices": [choice], "model": "weights-7", "usage": usage}


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.send(200, {"data": [{"id": name} for name in self.server.model.split()]})

    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.requests.append(request | {"authorization": self.headers["Authorization"]})
        if answer := self.server.answer(request["messages"][-1]["content"]):
            self.send(*answer)

    def send(self, status, body, retry_after=None, location=None):
        self.server.headers.append(dict(self.headers))
        self.send_response(status)
        if location is not None:
            self.send_header("Location", location)
        self.send_header("Content-Type", "application/json")
        if retry_after is not None:
            self.send_header("Retry-After", retry_after)
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())

    def log_message(self, *_):
        pass


@contextmanager
def serving():
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.requests, server.answer = [], lambda prompt: completion(f"I choose {first_move(prompt)}")
        server.url, server.model, server.headers = f"http://127.0.0.1:{server.server_port}/v1", "m", []
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()
