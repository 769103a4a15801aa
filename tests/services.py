"""Loopback servers that behave as Socrata's and Delphi's documentation says that they do."""

import json
import re
import threading
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlencode, urlsplit

from tests.feeds import at, csv

DELPHI_COLUMNS = ["signal", "report_time", "geo_type", "geo_value", "fill_method", "reference_time", "value"]


@dataclass
class Request:
    path: str
    query: dict
    headers: dict


@dataclass
class Answer:
    body: bytes = b""
    status: int = 200
    headers: dict = field(default_factory=dict)


def as_json(content, status=200):
    return Answer(json.dumps(content).encode(), status)


class Server:
    def __init__(self):
        self.requests = []
        self.closing = threading.Event()
        self.interfere = lambda request, answer: answer  # tests put their faults here
        server = self

        class Handler(BaseHTTPRequestHandler):
            def do_GET(self):
                url = urlsplit(self.path)
                request = Request(url.path, dict(parse_qsl(url.query)), dict(self.headers))
                server.requests.append(request)
                if answer := server.interfere(request, server.answer(request)):
                    self.send_response(answer.status)
                    for name, value in ({"Content-Length": len(answer.body)} | answer.headers).items():
                        self.send_header(name, value)
                    self.end_headers()
                    self.wfile.write(answer.body)

            def log_message(self, *arguments):
                pass

        self._http = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self._http.server_port}"

    def __enter__(self):
        threading.Thread(target=self._http.serve_forever, args=(0.01,)).start()
        return self

    def __exit__(self, *error):
        self.closing.set()
        self._http.shutdown()
        self._http.server_close()

    def asked(self, part):
        return [request for request in self.requests if part in request.path]

    def hang(self, request, answer):
        self.closing.wait(60)


class Socrata(Server):
    def __init__(self):
        super().__init__()
        self.datasets = {}

    def publish(self, dataset, updated_at, rows, display_names=None):
        fields = dict.fromkeys(name for row in rows for name in row)
        columns = [{"fieldName": name, "name": (display_names or {}).get(name, name)} for name in fields]
        self.datasets[dataset] = {"rowsUpdatedAt": int(at(updated_at).timestamp()), "columns": columns}, rows

    def answer(self, request):
        dataset = request.path.rpartition("/")[2].removesuffix(".json")
        if dataset not in self.datasets:
            return as_json({"code": "not_found", "error": True, "message": "No such dataset"}, 404)
        view, rows = self.datasets[dataset]
        if request.path.startswith("/api/views/"):
            return as_json(view)
        query = request.query
        wanted = re.findall(r"(\w+)='([^']*)'", query.get("$where", ""))
        selected = query["$select"].split(",")
        if set(selected) - {column["fieldName"] for column in view["columns"]}:
            return as_json({"code": "query.soql.no-such-column", "error": True, "message": "No such column"}, 400)
        rows = [row for row in rows if all(row.get(name) == entry for name, entry in wanted)]
        if "$order" not in query and len(self.requests) % 2:
            rows = rows[::-1]
        page = rows[int(query.get("$offset", 0)) :][: int(query.get("$limit", 1000))]
        return as_json([{name: str(row[name]) for name in selected if row.get(name) is not None} for row in page])


class Delphi(Server):
    PAGE_ROWS = 2

    def __init__(self):
        super().__init__()
        self.rows = {}

    def report(self, source, signal, report_time, *cells, geo_type=None, fill_method="source", **extra_keys):
        """Each cell is (geo_value, reference_time, value)."""
        for place, week, value in cells:
            kind = geo_type or ("nation" if place == "us" else "state")
            row = dict(zip(DELPHI_COLUMNS, (signal, report_time, kind, place, fill_method, week, value), strict=True))
            self.rows.setdefault(source, []).append(row | extra_keys)

    def answer(self, request):
        query = request.query
        if not (rows := self.rows.get(query["source"])):
            return as_json({"message": "No such source", "detail": ""}, 404)
        columns = list(rows[0])
        if request.path == "/metadata/":
            described = {
                "report_time_range": {"latest": max(row["report_time"] for row in rows)},
                "signals": sorted({row["signal"] for row in rows}),
                "geo_types": sorted({row["geo_type"] for row in rows}),
                "extra_key_columns": columns[len(DELPHI_COLUMNS) :],
            }
            return as_json({query["source"]: described})
        rows = [
            row
            for row in rows
            if row["signal"] in query["signal"].split(",")
            and query.get("fill_method") in (None, row["fill_method"])
            and query.get("geo_type") in (None, row["geo_type"])
            and row["report_time"][:10] > query.get("report_time_query", ">").removeprefix(">")
        ]
        if request.path == "/snapshot/":
            rows = list({(row["signal"], row["geo_value"], row["reference_time"]): row for row in rows}.values())
        headers = {}
        if query.get("use_pagination") == "true":
            end = int(query.get("cursor", 0)) + self.PAGE_ROWS
            if end < len(rows):
                headers["Link"] = f'<{self.url}{request.path}?{urlencode(query | {"cursor": end})}>; rel="next"'
            rows = rows[end - self.PAGE_ROWS : end]
        return Answer(csv(",".join(columns), *(",".join(map(str, row.values())) for row in rows)), headers=headers)
