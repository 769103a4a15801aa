"""Simulated hubs with MetroCast's and RespiCast's habits, and homes that have joined them."""

import json
from datetime import date, timedelta

import numpy as np
import pandas as pd

from chromantis_assets.hubs.joining.joining import join_hub
from chromantis_assets.simulation.mirror import write_bundle
from chromantis_assets.storage.home import Home
from chromantis_models.core.weeks import WEEK
from tests import feeds, worlds
from tests.eastern import eastern

ROUNDS = [date(2025, 1, 11) + i * WEEK for i in range(4)]
LEVELS = [0.025, 0.05, 0.1, 0.25, 0.5, 0.75, 0.9, 0.95, 0.975]
FLU, ILI, CITIES = "Flu ED visits pct", "ILI ED visits pct", ["austin", "boston", "denver"]
COUNTRIES = ["BE", "FI", "MT", "PT"]
VALUE = {"type": "double", "minimum": 0}
OUTPUTS = {
    "quantile": {"output_type_id": {"required": LEVELS}},
    "mean": {"output_type_id": {"required": None}},
    "median": {"output_type_id": {"required": None}},
    "sample": {
        "output_type_id_params": {
            "type": "character",
            "min_samples_per_task": 100,
            "max_samples_per_task": 100,
            "compound_taskid_set": ["reference_date", "target", "location"],
        }
    },
}


def level(week, place=0):
    """A seasonal wave between 2 and 6, a little higher in each further place."""
    return round(4 + 2 * np.cos((week - ROUNDS[0]).days / 58) + place / 10, 2)


def _task(ids, target, units, outputs):
    return {
        "task_ids": {
            name: {"optional": [str(v) if isinstance(v, date) else v for v in own]} for name, own in ids.items()
        }
        | {"target": {"optional": [target]}},
        "output_type": {kind: OUTPUTS[kind] | {"is_required": True, "value": VALUE} for kind in outputs},
        "target_metadata": [{"target_id": target, "target_units": units, "time_unit": "week"}],
    }


def _configuration(column, tasks, due, required, **admin):
    due = {"relative_to": column, "start": -6, "end": due}
    round_ = {"round_id_from_variable": True, "round_id": column, "model_tasks": tasks, "submissions_due": due}
    names = ["team_name", "team_abbr", "model_name", "model_abbr", "model_contributors", "methods", *required]
    documents = {
        "tasks": {"rounds": [round_], "derived_task_ids": ["target_end_date"]},
        "admin": {"file_format": ["csv"]} | admin,
        "model-metadata-schema": {
            "properties": {name: {} for name in names},
            "required": names,
            "additionalProperties": False,
        },
    }
    return {f"hub-config/{name}.json": json.dumps(fields).encode() for name, fields in documents.items()}


def city_configuration(outputs=("quantile",), cities=CITIES, **admin):
    """Its window ends on the Sunday after the round's Saturday, which is not its deadline."""
    ids = {
        "reference_date": ROUNDS,
        "horizon": [0, 1, 2, 3],
        "target_end_date": [ROUNDS[0] + i * WEEK for i in range(7)],
    }
    asked = {FLU: cities, ILI: ["nyc"]}
    tasks = [_task(ids | {"location": own}, name, "percentage", outputs) for name, own in asked.items()]
    return _configuration("reference_date", tasks, 1, ["data_sources", "local_fit_jointly"], **admin)


def city_data(last_week, cities=CITIES, more=0):
    series = [*((FLU, city) for city in cities), (ILI, "nyc")]
    rows = [
        (week, city, target, level(week, place) + more)
        for place, (target, city) in enumerate(series)
        for week in feeds.saturdays(str(last_week), 60)
    ]
    return pd.DataFrame(rows, columns=["target_end_date", "location", "target", "observation"])


def city_commits(configuration=None):
    """Each Wednesday's release is raised by 1 on the Thursday."""
    commits = [(eastern(ROUNDS[0] - 3 * WEEK, 9), configuration or city_configuration(timezone="US/Eastern"))]
    for day in ROUNDS:
        for days_before, more in ((3, 0), (2, 1)):
            content = city_data(day - WEEK, more=more).to_csv(index=False).encode()
            commits.append((eastern(day - timedelta(days=days_before), 12), {"target-data/latest-data.csv": content}))
    return commits


def country_commits():
    """Releases come on Fridays, but none for the third round. FI is two weeks late, and PT has stopped."""
    origins, sundays = (
        [day + timedelta(days=4) for day in ROUNDS],
        [ROUNDS[0] + timedelta(days=1 + 7 * i) for i in range(7)],
    )
    ids = {"origin_date": origins, "horizon": [0, 1, 2, 3, 4], "target_end_date": sundays, "location": COUNTRIES}
    tasks = [_task(ids, f"{name} incidence", "cases per 100,000", ["quantile"]) for name in ("ILI", "ARI")]
    files = _configuration("origin_date", tasks, 0, ["team_model_designation"], timezone="Europe/Rome")
    calendar = feeds.csv("origin_date,horizon,target_end_date", f"{origins[0]},1,{sundays[0]}")
    commits = [(eastern(ROUNDS[0] - 3 * WEEK, 9), files | {"supporting-files/forecasting_weeks.csv": calendar})]
    for day in (ROUNDS[0], ROUNDS[1], ROUNDS[3]):
        files = {}
        for name, size in (("ILI", 10), ("ARI", 100)):
            rows = [
                f"{country},{week + timedelta(days=1)},{size * level(week, place):.1f}"
                for place, country in enumerate(COUNTRIES)
                for week in feeds.saturdays(str(day - WEEK), 60)[{"FI": 2, "PT": 20}.get(country, 0) :]
            ]
            files[f"target-data/latest-{name}_incidence.csv"] = feeds.csv("location,truth_date,value", *rows)
        commits.append((eastern(day - timedelta(days=1), 12), files))
    return commits


def ingested(folder, name, commits):
    """The home in `folder`, after an ingest from a mirror with these commits."""
    write_bundle(folder / "mirror" / "hubs" / f"{name}.bundle", commits)
    feeds.load(Home(folder / "home"), folder / "mirror")
    return Home(folder / "home")


def joined(folder, name, commits, *, by_address=True):
    """A new home that has joined the hub and ingested it, and what `join` said."""
    write_bundle(bundle := folder / "hub.bundle", commits)
    said = join_hub(Home(folder / "home"), name, str(bundle) if by_address else None)
    worlds.save_recipe(Home(folder / "home"), "tiny", seeds=1)
    return ingested(folder, name, commits), said
