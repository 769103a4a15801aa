"""Simulated homes that are set up for production, and a webhook to hear their alerts."""

import json
import threading
from contextlib import contextmanager
from datetime import timedelta
from http.server import BaseHTTPRequestHandler, HTTPServer

import pandas as pd

from chromantis_assets.production.weekly import Choices, Week
from chromantis_assets.stages.workspace import Workspace
from tests import worlds
from tests.eastern import eastern

FLU, FLU_ED = "wk inc flu hosp", "wk inc flu prop ed visits"
TEAM = """
team_name = "A team"
website_url = "https://team.example"
model_contributors = [{ name = "A", affiliation = "B", email = "a@team.example" }]
designated_github_users = ["a"]
"""


def set_up_production(home, **settings):
    """A mixture of a quantile and a sampled recipe, as the default is."""
    quick = {"seeds": 1, "corrector_model": "chain_ladder"}
    worlds.save_recipe(home, "tiny_quantiles", **quick)
    worlds.save_recipe(home, "tiny_paths", head="sampled", **quick)
    (home.path / "recipes" / "mixed.toml").write_text("members = { tiny_quantiles = 2, tiny_paths = 1 }")
    home.remember(production={"recipe": "mixed", "peak_recipe": "tiny_paths"} | settings)
    return home


def wednesday(reference_date, hour=17):
    return eastern(reference_date - timedelta(days=3), hour)


def forecast(home, reference_date, now=None, **choices):
    return Week(Workspace.open(home), reference_date, now or wednesday(reference_date), Choices(**choices)).forecast()


def plain_file(submission, hub, folder):
    """The hub's file as it was written, under the folder."""
    (path := folder / submission.record.files[hub].path).parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(submission.content(hub))
    return path


def read(path):
    return pd.read_csv(path, dtype={"location": str, "output_type_id": str})


@contextmanager
def webhook(status=200):
    """Yields its address and the list of what it receives."""
    received = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            received.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response(status)
            self.end_headers()

        def log_message(self, *arguments):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/secret-token", received
        server.shutdown()
