"""A STAC API at /api/stac/v1 that pages through catalog.json, and ignores every search filter.

catalog.json has `items`, and optionally `id`, `method`, `page_size`, `matched`, `is_endless`,
`api_key` and `is_presigned`. search.faults lists faults as in server.py. Files under
account/container/ need the token of the generation in token.txt. Requests go to requests.log.
"""

import json
import runpy
from http.server import ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qsl

FileHandler = runpy.run_path(str(Path(__file__).with_name("server.py")))["RangeRequestHandler"]
ROOT = "/api/stac/v1"


class StacRequestHandler(FileHandler):
    def do_GET(self):
        path, _, query = self.path.partition("?")
        self.catalog = json.loads(Path("catalog.json").read_text())
        self.root_url = f"http://{self.headers['Host']}{ROOT}"
        self.token = f"sv=2024&sig=Secret{Path('token.txt').read_text()}"
        parameters = dict(parse_qsl(query))
        parameters |= json.loads(self.rfile.read(int(self.headers["Content-Length"] or 0)) or "{}")
        with open("requests.log", "a") as log:
            print(json.dumps([self.command, path, parameters]), file=log)
        if path.startswith(ROOT) and parameters.get("key") != self.catalog.get("api_key"):
            return self.send_error(401)
        if path == ROOT:
            return self.send_landing_page()
        if path == f"{ROOT}/search":
            return self.send_search_page(parameters)
        if path == f"{ROOT}/collections":
            return self.send_json({"collections": [{"id": "sentinel-2-l2a"}]})
        if path.startswith(f"{ROOT}/items/"):
            (item,) = (item for item in self.catalog["items"] if path.endswith(item["id"]))
            return self.send_json(self.render_item(item))
        if path == "/api/sas/v1/token/account/container":
            expiry = self.catalog.get("expiry", "2999-01-01T00:00:00Z")
            return self.send_json({"token": self.token, "msft:expiry": expiry})
        if path.startswith("/account/container/") and query != self.token:
            return self.send_error(403)
        return super().do_GET()

    do_HEAD = do_POST = do_GET

    def send_landing_page(self):
        method = self.catalog.get("method", "POST")
        links = [
            {"rel": "search", "href": f"{self.root_url}/search", "method": method},
            {"rel": "data", "href": f"{self.root_url}/collections"},
        ]
        conformance = ["https://api.stacspec.org/v1.0.0/item-search#query"]
        self.send_json({"id": self.catalog.get("id"), "links": links, "conformsTo": conformance})

    def send_search_page(self, parameters):
        if (fault := self.pop_fault(Path("search.faults"))).isdigit():
            return self.send_json({}, int(fault))
        if "collections" not in parameters:  # the client did not merge the next link's body
            return self.send_error(400)
        start, page_size = int(parameters.get("start", 0)), self.catalog.get("page_size", 2)
        items = self.catalog["items"][start : start + page_size]
        start = 0 if self.catalog.get("is_endless") else start + page_size
        link = {"rel": "next", "href": f"{self.root_url}/search?collections=a&start={start}"}
        if self.command == "POST":
            link |= {"href": f"{self.root_url}/search", "method": "POST"}
            link |= {"body": {"start": start}, "merge": True}
        page = {"features": list(map(self.render_item, items)), "links": [link] if items else []}
        return self.send_json(page | {"numberMatched": self.catalog.get("matched")})

    def render_item(self, item):
        query = f"?{self.token}" if self.catalog.get("is_presigned") else ""
        assets = {key: {"href": asset["href"] + query} for key, asset in item["assets"].items()}
        links = [{"rel": "self", "href": f"{self.root_url}/items/{item['id']}"}]
        return item | {"assets": assets, "links": links}

    def send_json(self, document, status=200):
        body = json.dumps(document).encode()
        self.send_response(status)
        self.send_header("Retry-After", 0)
        self.send_header("Content-Length", len(body))
        self.end_headers()
        self.wfile.write(body)


if __name__ == "__main__":
    server = ThreadingHTTPServer(("127.0.0.1", 0), StacRequestHandler)
    print(server.server_port, flush=True)
    server.serve_forever()
