"""A real HTTP server that speaks the chat completions API from a script. It also plays `vllm`."""

import json
import os
import re
import subprocess
import sys
import threading
import zlib
from functools import lru_cache
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from random import Random

SENTENCES = [
    "A brown dog runs.",
    "There is a tall tree.",
    "A purple cat flies.",
    "The dog holds a ball.",
    "The camera stays still.",
    "The grass is green.",
    "The dog is cute.",
]
THINGS = ["a dog", "a tall tree", "a cat", "a ball"]
CATEGORIES = {"cute": "subjective", "camera": "camera", "grass": "environment", "runs": "action"}
FRAME_TOKENS = 10


class Server(ThreadingHTTPServer):
    request_queue_size = 512

    def __init__(self, port=0):
        super().__init__(("127.0.0.1", port), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.lock = threading.Lock()
        self.received, self.served, self.keys = [], [], set()  # `served` has (request, usage).
        self.in_flight = self.most_in_flight = 0
        self.models, self.reported = [], None
        self.kept = {}  # Like vLLM, it keeps frames by their `uuid`.
        self.uploads = self.bytes_received = 0
        # May return (status, error, headers), a message's text, a whole body, "drop" or None.
        self.fault = lambda request: None
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def handle_error(self, *_):
        """A client that gave up on a hang has closed its socket."""

    def close(self):
        self.shutdown()
        self.server_close()


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        self.send(200, {"object": "list", "data": [{"id": name} for name in self.server.models]})

    def do_POST(self):
        server, request = (
            self.server,
            json.loads(self.rfile.read(int(self.headers["content-length"]))),
        )
        with server.lock:
            server.received.append(request)
            server.bytes_received += int(self.headers["content-length"])
            server.uploads += bool(frames_of(request))
            known = recall(request, server.kept)
            server.keys.add(self.headers["authorization"])
            server.in_flight += 1
            server.most_in_flight = max(server.most_in_flight, server.in_flight)
        miss = 400, {"message": "Cache miss for video at index 0 but data is not provided."}
        fault = server.fault(request) if known else miss
        with server.lock:
            server.in_flight -= 1
        if fault == "drop":
            self.close_connection = True
        elif isinstance(fault, dict):
            self.send(200, fault)
        elif isinstance(fault, tuple):
            self.send(fault[0], {"error": fault[1]}, *fault[2:])
        else:
            completion = complete(request, fault) | {"model": server.reported or request["model"]}
            server.served.append((request, completion["usage"]))
            self.send(200, completion)

    def send(self, status, body, headers=()):
        data = json.dumps(body).encode()
        self.send_response(status)
        for header in {
            "content-type": "application/json",
            "content-length": len(data),
            **dict(headers),
        }.items():
            self.send_header(*map(str, header))
        self.end_headers()
        self.wfile.write(data)

    def log_message(self, *_):
        pass


def recall(request, kept):
    """Fills in the frames that the request only names, and says whether all were known."""
    content = request["messages"][0]["content"]
    named = [part for part in content if isinstance(part, dict) and "uuid" in part]
    for part in named:
        part[part["type"]] = kept[part["uuid"]] = part[part["type"]] or kept.get(part["uuid"])
    return all(part[part["type"]] for part in named)


def prompt_of(request):
    content = request["messages"][0]["content"]
    return content if isinstance(content, str) else content[-1]["text"]


def frames_of(request):
    content = request["messages"][0]["content"]
    parts = [] if isinstance(content, str) else content[:-1]
    urls = [part[part["type"]]["url"] for part in parts if part[part["type"]]]
    return [frame for url in urls for frame in _split(url)]


@lru_cache
def _split(url):
    """Thousands of requests name the same megabytes."""
    return url.split(",")[1:]


def complete(request, text=None):
    prompt, choice = prompt_of(request), {"finish_reason": "stop"}
    random = Random(zlib.crc32(f"{request.get('seed')}{prompt}".encode()))
    if text is None and "response_format" in request:
        text = json.dumps(
            typed(prompt, request["response_format"]["json_schema"]["schema"], random)
        )
    elif text is None and prompt.endswith("Answer yes or no."):
        text, other = ("No", "Yes") if "cat" in prompt else ("Yes", "No")
        top = [{"token": text, "logprob": -0.1}, {"token": other, "logprob": -2.6}]
        if request.get("logprobs"):
            choice["logprobs"] = {"content": [top[0] | {"top_logprobs": top}]}
    elif text is None and request.get("continue_final_message"):
        text = f" {random.choice(THINGS)}."
    elif text is None:
        text = " ".join(random.sample(SENTENCES, 3))
    limit = request.get("max_tokens") or request["max_completion_tokens"]
    read, written = (
        len(prompt) // 4 + FRAME_TOKENS * len(frames_of(request)),
        min(len(text) // 4 + 1, limit),
    )
    usage = {"prompt_tokens": read, "completion_tokens": written, "total_tokens": read + written}
    return {
        "choices": [choice | {"message": {"role": "assistant", "content": text}}],
        "usage": usage,
    }


def typed(prompt, schema, random):
    def last(label):
        return json.loads(re.findall(rf"(?m)^{label}: (.*)$", prompt)[-1])

    fields = schema["properties"]
    if "key_points" in fields:
        return {"key_points": re.findall(r"\w[^.]*\.", last("Description"))}
    if "attributes" in fields:
        return {"attributes": ["colour", "size"]}
    if "score" in fields:
        return {"suggestion": "Name the tree.", "score": random.randrange(20, 100)}
    if "prompt" in fields:
        return {"reasoning": "It lacks the tree.", "prompt": f"Describe it {random.random():.3f}."}

    words = fields["1"].get("enum", ())

    def value(item):
        if "yes" in words:
            return "no" if "cat" in item else "yes"
        if "$ref" in fields["1"]:
            return {"statement": item, "label": "entailed" if item in last("Text") else "neutral"}
        if words:
            return next((kind for word, kind in CATEGORIES.items() if word in item), "object")
        return [f"Is it so that {item}"]

    items = last("Questions" if "yes" in words else "Statements")
    return {
        number: value(item) for number, item in reversed(items.items())
    }  # Ids matter, not order.


if __name__ == "__main__":
    if "--crash" in sys.argv:
        sys.exit("CUDA out of memory")
    # Like vLLM, it has a worker process, and this one ignores a polite request to stop.
    worker = subprocess.Popen(["sh", "-c", "trap '' TERM; sleep 300"])
    record = {
        "arguments": sys.argv[1:],
        "pids": [os.getpid(), worker.pid],
        "environment": dict(os.environ),
    }
    Path(os.environ["VLLM_RECORDS"], f"{os.getpid()}.json").write_text(json.dumps(record))
    server = Server(int(sys.argv[sys.argv.index("--port") + 1]))
    offered = [sys.argv[sys.argv.index("--served-model-name") + 1]]
    offered += [json.loads(word)["name"] for word in sys.argv if word.startswith('{"name"')]
    unknown = 404, {"message": "The model does not exist."}
    server.fault = lambda request: None if request["model"] in offered else unknown
    threading.Event().wait(300)
