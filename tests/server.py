"""Serve a directory with byte ranges, as object stores do. Files under signed/ need a signature.

`download?id=a` serves a.tif. A file `<name>.faults` lists the faults of the next requests for
`<name>`: an HTTP status, `drop`, `truncate` (GET only) or `none`.
"""

import sys
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qs, unquote


class RangeRequestHandler(BaseHTTPRequestHandler):
    def do_GET(self):
        name, _, query = self.path.partition("?")
        path = Path(unquote(name).lstrip("/"))
        if name == "/download":
            path = Path(f"{parse_qs(query)['id'][0]}.tif")
        fault = self.pop_fault(Path(f"{path}.faults"))
        if fault == "drop":
            return None
        if fault.isdigit():
            return self.send_error(int(fault))
        if "signed" in path.parts and "sig=GoodSecret" not in query:
            return self.send_error(403)
        if not path.is_file():
            return self.send_error(404)
        content = path.read_bytes()
        first_byte, _, last_byte = (
            self.headers.get("Range", "bytes=0-").removeprefix("bytes=").partition("-")
        )
        body = content[int(first_byte) : int(last_byte or len(content)) + 1]
        self.send_response(206 if "Range" in self.headers else 200)
        self.send_header("ETag", f'"{path.stat().st_mtime_ns}"')
        self.send_header("Accept-Ranges", "bytes")
        self.send_header("Content-Length", len(body))
        self.send_header(
            "Content-Range", f"bytes {first_byte}-{int(first_byte) + len(body) - 1}/{len(content)}"
        )
        self.end_headers()
        if self.command == "GET":
            with open("sent.log", "a") as log:
                print(path, len(body), file=log)
            self.wfile.write(body[: len(body) // 2] if fault == "truncate" else body)
        return None

    def pop_fault(self, path):
        faults = path.read_text().split() if path.exists() else []
        if not faults or (faults[0] == "truncate" and self.command != "GET"):
            return "none"
        path.write_text(" ".join(faults[1:]))
        return faults[0]

    do_HEAD = do_GET

    def log_message(self, *_):
        pass


if __name__ == "__main__":
    server = ThreadingHTTPServer(("127.0.0.1", 0), RangeRequestHandler)
    print(server.server_port, file=sys.stdout, flush=True)
    server.serve_forever()
